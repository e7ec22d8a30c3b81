about: Six messages that plan a product launch from a survey, ending in a brief
steps:
  - message: >-
      We are launching an invoicing app. Our budget is $8,000, and the launch is on 3 May. Always keep answers under
      200 words. What are the three main findings of @survey.csv?
  - message: Which segment should we go for first, and why?
  - message: Propose a monthly price for that segment, from what they say they would pay.
  - message: Split the budget over the channels through which that segment heard of us.
  - message: Draft the launch announcement in three sentences, around their biggest problem.
  - message: Write the final launch brief, with segment, price, channels, budget, date and announcement.
    expects: ['8,?000', '3(rd)? (of )?May|May 3']
    kept_as: brief.md
files:
  # Made-up answers.
  survey.csv: |
    id,segment,biggest_problem,would_pay_per_month,heard_via,would_switch,comment
    1,freelancer,late payments,15,newsletter,no,"I chase the same three clients every month"
    2,freelancer,late payments,12,newsletter,yes,"Reminders feel rude, so I put them off"
    3,freelancer,late payments,9,newsletter,maybe,"I chase the same three clients every month"
    4,agency,late payments,24,search,yes,"I chase the same three clients every month"
    5,freelancer,time tracking,9,newsletter,maybe,"My hours live in three places"
    6,agency,late payments,24,search,maybe,"Reminders feel rude, so I put them off"
    7,freelancer,tax forms,12,newsletter,yes,"I never know which receipts count"
    8,agency,client approvals,29,referral,yes,"Sign-off gets lost in mail threads"
    9,agency,client approvals,32,referral,yes,"Work waits days for a yes"
    10,agency,client approvals,24,referral,yes,"Work waits days for a yes"
    11,freelancer,late payments,4,podcast,yes,"Cash is tight until invoices clear"
    12,agency,reporting,29,referral,yes,"I rebuild the same sheet every month"
    13,agency,client approvals,24,conference,yes,"Sign-off gets lost in mail threads"
    14,freelancer,tax forms,15,search,maybe,"I never know which receipts count"
    15,freelancer,late payments,15,newsletter,no,"Reminders feel rude, so I put them off"
    16,freelancer,late payments,4,newsletter,yes,"Cash is tight until invoices clear"
    17,freelancer,late payments,9,newsletter,yes,"Cash is tight until invoices clear"
    18,freelancer,late payments,9,podcast,yes,"Reminders feel rude, so I put them off"
    19,shop,stock counts,15,newsletter,yes,"The shelf and the sheet never agree"
    20,freelancer,tax forms,4,newsletter,maybe,"I never know which receipts count"
    21,freelancer,late payments,12,newsletter,maybe,"I chase the same three clients every month"
    22,agency,late payments,32,search,maybe,"Reminders feel rude, so I put them off"
    23,shop,stock counts,21,referral,yes,"The shelf and the sheet never agree"
    24,freelancer,late payments,9,newsletter,yes,"I chase the same three clients every month"
    25,freelancer,late payments,12,newsletter,yes,"I chase the same three clients every month"
    26,agency,reporting,32,referral,no,"I rebuild the same sheet every month"
    27,freelancer,late payments,9,search,yes,"I chase the same three clients every month"
    28,shop,late payments,15,search,yes,"I chase the same three clients every month"
    29,freelancer,late payments,9,newsletter,maybe,"Cash is tight until invoices clear"
    30,freelancer,time tracking,12,newsletter,maybe,"I forget to start the timer"
    31,agency,client approvals,35,conference,maybe,"Work waits days for a yes"
    32,agency,reporting,29,search,maybe,"I rebuild the same sheet every month"
    33,agency,late payments,26,conference,no,"Cash is tight until invoices clear"
    34,shop,tax forms,15,search,yes,"Each quarter costs me a weekend"
    35,agency,client approvals,26,search,no,"Work waits days for a yes"
    36,shop,stock counts,15,newsletter,yes,"The shelf and the sheet never agree"
    37,freelancer,late payments,9,newsletter,maybe,"Cash is tight until invoices clear"
    38,shop,tax forms,21,search,maybe,"Each quarter costs me a weekend"
    39,shop,stock counts,12,search,yes,"The shelf and the sheet never agree"
    40,freelancer,time tracking,15,newsletter,yes,"I forget to start the timer"
    41,agency,client approvals,26,referral,maybe,"Work waits days for a yes"
    42,shop,tax forms,18,newsletter,maybe,"I never know which receipts count"
    43,freelancer,tax forms,4,newsletter,no,"Each quarter costs me a weekend"
    44,agency,reporting,29,conference,yes,"I rebuild the same sheet every month"
    45,freelancer,late payments,12,newsletter,maybe,"Reminders feel rude, so I put them off"
    46,agency,reporting,24,conference,yes,"I rebuild the same sheet every month"
    47,agency,reporting,32,referral,no,"I rebuild the same sheet every month"
    48,agency,late payments,24,conference,maybe,"Cash is tight until invoices clear"
    49,freelancer,tax forms,6,newsletter,maybe,"Each quarter costs me a weekend"
    50,agency,client approvals,32,search,yes,"Sign-off gets lost in mail threads"
    51,shop,tax forms,12,search,maybe,"I never know which receipts count"
    52,agency,late payments,24,referral,maybe,"Cash is tight until invoices clear"
    53,agency,client approvals,29,referral,maybe,"Work waits days for a yes"
    54,agency,client approvals,32,conference,no,"Work waits days for a yes"
    55,shop,late payments,12,newsletter,yes,"I chase the same three clients every month"
    56,freelancer,late payments,15,newsletter,yes,"Cash is tight until invoices clear"
    57,freelancer,late payments,6,podcast,maybe,"Reminders feel rude, so I put them off"
    58,freelancer,time tracking,9,newsletter,no,"My hours live in three places"
    59,shop,tax forms,21,newsletter,yes,"I never know which receipts count"
    60,shop,tax forms,15,search,yes,"I never know which receipts count"
