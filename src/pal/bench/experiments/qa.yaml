about: A long session of questions on a small project, some about its own start
steps:
  - message: Our branch in Leeds has 4,200 members. Always answer in two sentences at most. What does this project do?
  - message: The new catalogue goes live on 9 September. For how many days is a book lent?
    expects: ['21|twenty.one|three weeks']
  - {message: 'How often can a loan be renewed?', expects: ['\b2\b|two|twice']}
  - {message: 'What is the fine for each late day, in cents?', expects: ['25']}
  - {message: 'What is the most that the fine for one loan can be?', expects: ['800|\b8(\.00)?\b']}
  - {message: 'How many days of grace are there before a fine begins?', expects: ['\b3\b|three']}
  - {message: 'How many loans may a student have at once?', expects: ['12|twelve']}
  - {message: 'Which function checks an ISBN?', expects: ['is_valid_isbn']}
  - {message: 'For how many days is a reserved book held on the shelf?', expects: ['\b5\b|five']}
  - {message: 'Which exception does lend raise for a blocked member?', expects: ['MemberBlocked']}
  - {message: 'Above what debt is a member blocked?', expects: ['1,?500|\b15\b']}
  - {message: 'How many days before the due date is a reminder sent?', expects: ['\b2\b|two']}
  - {message: 'Which function finds books by their title?', expects: ['search_titles']}
  - {message: 'Can a loan be renewed while somebody waits for the book?', expects: ['^\W*no\b|(not|n.t) be renewed']}
  - {message: 'How many members did I say the Leeds branch has?', expects: ['4,?200']}
  - {message: 'When does the new catalogue go live?', expects: ['9(th)? (of )?Sep|Sep\w* 9']}
files:
  README.md: |
    # Lending library

    Keeps a library's catalogue, members, loans, reservations and fines.
  catalogue.py: |
    """The books."""

    from dataclasses import dataclass


    @dataclass
    class Book:
        isbn: str
        title: str
        copies: int = 1


    def is_valid_isbn(isbn):
        """Check the last digit of an ISBN-13."""
        digits = [int(each) for each in isbn if each.isdigit()]
        weighted = sum(digit * (3 if at % 2 else 1) for at, digit in enumerate(digits))
        return len(digits) == 13 and weighted % 10 == 0


    def add_book(books, book):
        """A second entry for one ISBN adds to its copies."""
        if not is_valid_isbn(book.isbn):
            raise ValueError(f"{book.isbn} is no ISBN")
        if book.isbn in books:
            books[book.isbn].copies += book.copies
        else:
            books[book.isbn] = book


    def withdraw(books, isbn):
        """Take one copy out of stock."""
        books[isbn].copies -= 1
        if not books[isbn].copies:
            del books[isbn]


    def search_titles(books, text):
        """Find books whose title holds every word."""
        words = text.lower().split()
        found = [book for book in books.values() if all(word in book.title.lower() for word in words)]
        return sorted(found, key=lambda book: book.title)
  members.py: |
    """Who may borrow, and how much."""

    from dataclasses import dataclass, field

    LOANS_AT_ONCE = {"child": 4, "adult": 8, "student": 12}
    BLOCKED_ABOVE_DEBT_CENTS = 1500


    class MemberBlocked(Exception):
        """The member owes too much."""


    @dataclass
    class Member:
        number: int
        kind: str = "adult"
        debt_cents: int = 0
        loans: list = field(default_factory=list)

        def is_blocked(self):
            return self.debt_cents > BLOCKED_ABOVE_DEBT_CENTS

        def has_room(self):
            return len(self.loans) < LOANS_AT_ONCE[self.kind]


    def pay(member, cents):
        """Give back what was paid beyond the debt."""
        change = max(cents - member.debt_cents, 0)
        member.debt_cents -= cents - change
        return change
  loans.py: |
    """Lending, renewing and returning."""

    from dataclasses import dataclass
    from datetime import date, timedelta

    from fines import fine_cents
    from members import MemberBlocked

    LOAN_DAYS = 21
    MOST_RENEWALS = 2


    @dataclass
    class Loan:
        isbn: str
        due: date
        renewals: int = 0


    def lend(member, book, today):
        """A book is lent for LOAN_DAYS days."""
        if member.is_blocked():
            raise MemberBlocked(member.number)
        if not member.has_room():
            raise OverflowError("too many loans")
        member.loans.append(Loan(book.isbn, today + timedelta(days=LOAN_DAYS)))
        return member.loans[-1]


    def renew(loan, queues):
        """A loan cannot be renewed while somebody waits for the book."""
        if queues.get(loan.isbn) or loan.renewals >= MOST_RENEWALS:
            return False
        loan.due += timedelta(days=LOAN_DAYS)
        loan.renewals += 1
        return True


    def take_back(member, loan, today):
        member.loans.remove(loan)
        member.debt_cents += fine_cents((today - loan.due).days)
  fines.py: |
    """What lateness costs."""

    FINE_CENTS_PER_LATE_DAY = 25
    GRACE_DAYS = 3
    MOST_FINE_CENTS = 800


    def fine_cents(late_days):
        """Within the days of grace there is no fine. After them, every late day counts."""
        if late_days <= GRACE_DAYS:
            return 0
        return min(late_days * FINE_CENTS_PER_LATE_DAY, MOST_FINE_CENTS)


    def as_money(cents):
        return f"{cents // 100}.{cents % 100:02}"
  reservations.py: |
    """Queues for books that are out, and notices to members."""

    from datetime import timedelta

    HELD_ON_SHELF_DAYS = 5
    REMINDER_DAYS_BEFORE_DUE = 2


    def reserve(queues, isbn, member):
        """Give the member's place in the queue."""
        queue = queues.setdefault(isbn, [])
        if member.number not in queue:
            queue.append(member.number)
        return queue.index(member.number) + 1


    def hold_for_next(queues, isbn, today):
        """A reserved book is held on the shelf for the first in the queue."""
        if not queues.get(isbn):
            return None
        return queues[isbn].pop(0), today + timedelta(days=HELD_ON_SHELF_DAYS)


    def reminders(members, today):
        """The loans that fall due soon."""
        soon = today + timedelta(days=REMINDER_DAYS_BEFORE_DUE)
        return [(member.number, loan.isbn) for member in members for loan in member.loans if loan.due == soon]
