import json

import pytest

PAPER = r"""\documentclass{article}
\usepackage{booktabs}
\newcommand{\product}{Pal}
\title{On Caf\'es} \author{Ann \and Bo}
\begin{document}
\maketitle
\section{Costs of \product}\label{costs} % a private remark
Up 5\% for \emph{all} $x_1 < \alpha$, see \cite{knuth} and \url{http://example.invalid/a%20b}.
\begin{equation}
E = mc^2 % another remark
\end{equation}
\subsection*{Steps}
\begin{enumerate}
  \item Run \verb|a % b|
  \begin{itemize} \item twice \end{itemize}
  \item Stop
\end{enumerate}
\begin{lstlisting}[language=Python]
if x:  # {
    print("100%")
\end{lstlisting}
\begin{tabular}{lrr} \toprule
\multicolumn{2}{c}{Item} & Sum \\ \cmidrule(lr){1-2}
R\&D & new & $|x|$ \\ \bottomrule
\end{tabular}
\input{secret}
\end{document}
"""
PAPER_MARKDOWN = r"""# On Cafés

Ann and Bo

# Costs of Pal

Up 5% for *all* $x_1 < \alpha$, see [knuth] and <http://example.invalid/a%20b>.

$$
\begin{equation}
E = mc^2 \end{equation}
$$

## Steps

1. Run `a % b`
   - twice
2. Stop

```python
if x:  # {
    print("100%")
```

| Item |  | Sum |
| --- | --- | --- |
| R&D | new | $\|x\|$ |

[includes secret]
"""


def test_html(read):
    page = """<title>Tab</title><style>p {}</style><script>track()</script><!-- page 4 -->
        <h2>Set-up<a class="headerlink" href="#set-up">¶</a></h2>
        <p>See <a href="https://example.invalid/">this</a>, 10<sup>3</sup> times
        <p><img alt="A plan" src="data:image/png;base64,AAAA"> <a href="data:text/plain,x">file</a>
        <pre><code class="language-sh"># list\n```\n&lt;!-- page 5 --&gt;</code></pre>
        <table><caption>Rates</caption>
        <tr><td>Town<td>Day<td>Night<tr><td rowspan=2>Oslo<td colspan=2>a|b<tr><td>1<br>2<td>3</table>"""

    assert read(page, "page.html").markdown == (
        "# Tab\n\n## Set-up\n\nSee [this](https://example.invalid/), 10^3 times\n\n[image: A plan] file\n\n"
        "````sh\n# list\n```\n<\\!-- page 5 -->\n````\n\nRates\n\n"
        "| Town | Day | Night |\n| --- | --- | --- |\n| Oslo | a\\|b |  |\n|  | 1 2 | 3 |\n"
    )


def test_font_tags_that_are_never_closed(read):
    assert read("<font size=2>word " * 300, "old.htm").markdown.split() == ["word"] * 300


def test_a_table_that_only_lays_out_a_page_is_unwrapped(read):
    page = "<table><tr><td>Menu<td><h1>News</h1><table><tr><th>a<th>b<tr><td>1<td>2</table></table>"

    assert read(page, "old.htm").markdown == "Menu\n\n# News\n\n| a | b |\n| --- | --- |\n| 1 | 2 |\n"


@pytest.mark.parametrize(
    ("text", "declared", "actual"),
    [
        ("Łódź", "iso-8859-2", "iso-8859-2"),
        ("“café”", "iso-8859-1", "cp1252"),
        ("日本語", "shift_jis", "cp932"),
        ("日本語", "iso-2022-jp", "iso-2022-jp"),
        ("café", "windows-1252", "utf-8"),
        ("café", "utf-8", "cp1252"),
        ("café", "windows-1252", "utf-16"),
        ("café", "nonsense", "cp1252"),
    ],
)
def test_html_charsets(read, text, declared, actual):
    assert read(f'<meta charset="{declared}"><p>{text}</p>'.encode(actual), "a.html").markdown == f"{text}\n"


def test_latex(read, tmp_path, monkeypatch):
    (tmp_path / "secret.tex").write_text("Hidden words")
    monkeypatch.chdir(tmp_path)

    assert read(PAPER, "paper.tex").markdown == PAPER_MARKDOWN


def test_latex_definitions_cannot_multiply(read):
    names = [f"\\m{'a' * count}" for count in range(1, 60)]
    chain = "".join(rf"\newcommand{{{new}}}{{{old * 9}}}" for old, new in zip(["ha", *names], names, strict=False))

    assert read(f"{chain}{names[-1]} End", "a.tex").markdown == "End\n"


@pytest.mark.parametrize("name", ["letter.rtf", "letter.doc"])
def test_rtf(read, name):
    source = r"""{\rtf1\ansi\ansicpg1252{\fonttbl{\f0 Arial;}{\f1\fcharset204 Arial;}}
{\stylesheet{\s0 Normal;}{\s1\b\fs32 heading 1;}}{\info{\author Nobody}}
\pard\s1 Caf\'e9\par
\pard {\f1 \'c4\'ff} \u-10179?\u-8704? \u8364\'80{\v hidden}{\*\footnote\pard Small print\par}{\pict\bin2 }}}\par
\pard\outlinelevel1 Prices\par
\trowd\pard\intbl Item\cell Sum\cell\row
\trowd\pard\intbl a|b\par c\cell 3\cell\row
\pard{\listtext\bullet\tab}Done\par}"""

    assert read(source, name).markdown == (
        "# Café\n\nДя 😀 € [Footnote: Small print]\n\n## Prices\n\n"
        "| Item | Sum |\n| --- | --- |\n| a\\|b<br>c | 3 |\n\n- Done\n"
    )


def test_rtf_without_styles_has_headings_by_size(read):
    source = r"{\rtf1\fs36 Notes\par\fs22 Plain words, and more of them.\par}"

    assert read(source, "a.rtf").markdown == "# Notes\n\nPlain words, and more of them.\n"


def test_notebook(read):
    outputs = [
        {"output_type": "stream", "text": ["10%\r100%\n", "\x1b[31mdone\x1b[0m\n"]},
        {"output_type": "display_data", "data": {"image/png": "AAAA", "text/plain": "<Figure>"}},
        {"output_type": "error", "ename": "KeyError", "evalue": "'a'", "traceback": ["long"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Study\n", "![plot](data:image/png;base64,AAAA)\n", "```\nopen"]},
        {"cell_type": "code", "source": "", "outputs": []},
        {"cell_type": "code", "source": ["fit()\n", "<!-- cell 9 -->"], "outputs": outputs},
    ]
    notebook = {"metadata": {"language_info": {"name": "python"}}, "cells": cells}

    assert read(json.dumps(notebook), "study.ipynb").markdown == (
        "<!-- cell 1 -->\n\n# Study\n![plot](data:)\n```\nopen\n```\n\n"
        "<!-- cell 3 -->\n\n```python\nfit()\n<\\!-- cell 9 -->\n```\n\n"
        "Output:\n\n```text\n100%\ndone\nKeyError: 'a'\n```\n\n[image: image/png]\n"
    )


def test_a_long_output_keeps_its_start_and_end(read):
    output = {"output_type": "execute_result", "data": {"text/plain": "first\ud800" + "x" * 50_000 + "last"}}

    markdown = read(json.dumps({"cells": [{"cell_type": "code", "outputs": [output]}]}), "a.ipynb").markdown

    assert "first\ufffdx" in markdown
    assert "[48,011 characters left out]" in markdown
    assert markdown.endswith("xlast\n```\n")


NESTED = {
    "a.html": lambda depth: "<div>" * depth + "deep",
    "a.tex": lambda depth: "{" * depth + "deep" + "}" * depth,
    "b.tex": lambda depth: r"\begin{quote}" * depth + "deep" + r"\end{quote}" * depth,
    "c.tex": lambda depth: r"\mbox{" * depth + "deep" + "}" * depth,
    "a.rtf": lambda depth: r"{\rtf1 " + "{" * depth + "deep" + "}" * (depth + 1),
    "a.ipynb": lambda depth: '{"cells": [{"source": "deep"}], "x": ' + "[" * depth + "]" * depth + "}",
}


@pytest.mark.parametrize("name", NESTED)
def test_nesting(read, refusal, name):
    assert "deep" in read(NESTED[name](95), name).markdown
    for depth in (101, 20_000):
        assert "limit of 100 levels" in refusal(NESTED[name](depth), name)


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (r"{\rtf1 Half a let", "a.rtf", "cut short"),
        ('{"cells": [', "a.ipynb", "cut short (its JSON breaks at line 1)"),
        ("[1]", "a.ipynb", "not a notebook"),
        ('{"cells": [1]}', "a.ipynb", "damaged"),
        (r"\begin{verbatim} half", "a.tex", "never ends"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\r", "a.csv", "binary data"),
        (b"", "a.pdf", "is empty"),
    ],
)
def test_broken_files(refusal, data, name, cause):
    assert cause in refusal(data, name)
