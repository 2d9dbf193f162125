// The evidence pack's pages. `data` is only ever set as text.
#let data = json(bytes(sys.inputs.data))
#let front = data.front
#let (ink, quiet, rule, wash) = ("1b1f27", "5a6272", "dde1e8", "f6f7f9").map(rgb)
#let colours = (
  passed: rgb("1a7f45"), overridden: rgb("a86200"), refused: rgb("c62f3b"), unchecked: rgb("6b3fb5"),
)
#let states = ("passed", "overridden", "refused", "unchecked")
#let number(n) = if n < 1000 { str(n) } else {
  number(calc.quo(n, 1000)) + "," + str(1000 + calc.rem(n, 1000)).slice(1)
}
#let capital(word) = upper(word.first()) + word.slice(1)

#set document(date: datetime.today())
#set text(font: data.fonts, size: 9pt, fill: ink, lang: "en")
#set page(paper: "a4", margin: (x: 17mm, top: 18mm, bottom: 20mm), footer: context text(7.5pt, quiet)[
  Change evidence · #front.period · Times are in #front.zone
  #h(1fr) #(here().page() + data.page - 1)
])
#show heading.where(level: 1): set text(14pt)
#show heading.where(level: 1): set block(above: 24pt, below: 9pt)
#show heading.where(level: 2): set text(10pt)
#show heading.where(level: 2): set block(above: 18pt, below: 8pt)
#show raw: set text(font: "DejaVu Sans Mono", size: 7.5pt)
#set table(stroke: (_, y) => (bottom: 0.5pt + rule), inset: (left: 0pt, right: 7pt, y: 5pt))
#let head(..names) = table.header(..names.pos().map(name => text(7.5pt, quiet, weight: 600, name)))

// A word too long for a column may break. Han characters take the forms of the script beside them.
#let words(given) = {
  let given = given.replace(
    regex("[!-.0-~\p{Latin}\p{Greek}\p{Cyrillic}]{30,}"),
    found => found.text.clusters().chunks(10).map(array.join).join("\u{200b}"),
  )
  if given.contains(regex("\p{Hiragana}|\p{Katakana}")) { text(lang: "ja", given) }
  else if given.contains(regex("\p{Hangul}")) { text(lang: "ko", given) }
  else { given }
}
#let styled((style, given)) = {
  if style == "plain" { words(given) }
  else if style == "strong" { text(weight: 650, words(given)) }
  else if style == "quiet" { text(7pt, quiet, words(given)) }
  else if style.starts-with("state ") { text(colours.at(style.slice(6)), weight: 650, given) }
  else { text(colours.at(style), words(given)) }
}

#let tile(label, count, colour) = block(width: 100%, fill: wash, radius: 3pt, inset: 9pt)[
  #text(20pt, if count > 0 { colour } else { quiet }, weight: 650, number(count)) \
  #text(8pt, quiet, label)
]
#let total(counts) = counts.values().sum()

#let chart(trend) = {
  let most = calc.max(1, ..trend.map(step => total(step.at(1))))
  let every = calc.ceil(trend.len() / 13)
  grid(
    columns: (1fr,) * trend.len(), align: bottom + center,
    ..trend.map(((_, counts)) => stack(
      pad(bottom: 3pt, text(7pt, quiet, number(total(counts)))),
      ..states.rev().filter(state => counts.at(state) > 0).map(state => rect(
        width: 62%, height: calc.max(1pt, 62pt * counts.at(state) / most), fill: colours.at(state),
      )),
    )),
    grid.hline(stroke: 0.5pt + rule),
    ..trend.enumerate().map(((n, step)) => pad(top: 4pt, if calc.rem(n, every) == 0 {
      box(width: 50pt, text(6pt, quiet, step.at(0)))
    })),
  )
  text(7.5pt, quiet, {
    for state in states [#box(square(size: 6pt, fill: colours.at(state))) #capital(state) #h(8pt)]
    h(1fr)
    [Each bar begins on the day below it.]
  })
}

#let breakdown(label, rows) = text(8pt, table(
  columns: (1fr, ..(19mm,) * 6), align: (x, _) => if x == 0 { left } else { right },
  inset: (x: 0pt, y: 3.5pt),
  head(label, "Changes", ..states.map(capital), "Passed, %"),
  ..rows.map(((name, counts)) => (
    words(name),
    number(total(counts)),
    ..states.map(state => if counts.at(state) == 0 { text(quiet)[–] } else {
      text(if state == "passed" { ink } else { colours.at(state) }, number(counts.at(state)))
    }),
    if total(counts) == 0 { text(quiet)[–] } else { str(calc.quo(counts.passed * 100, total(counts))) },
  )).flatten(),
))

#let figures(title, rows) = text(8pt, table(
  columns: (1fr, auto), align: (left, right), inset: (x: 0pt, y: 3.5pt), head(title, ""),
  ..rows.map(((label, count)) => (label, number(count))).flatten(),
))

#if data.page == 1 [
  #text(quiet, weight: 600)[Slipmark]
  #v(-4pt)
  #text(25pt, weight: 700)[Change evidence]
  #v(-14pt)
  #text(13pt, front.period)

  #text(8pt, quiet)[Both days included, in #front.zone time · Repositories: #front.repos · Made #front.made]

  What reached the default branch, how it was reviewed, and who made exceptions. This is evidence for
  an audit of change management, such as SOC 2 CC8.1 or ISO/IEC 27001:2022 Annex A 8.32. It is not a
  statement of compliance: that is the auditor’s judgement.

  #for caution in front.cautions {
    block(width: 100%, inset: (left: 8pt, y: 3pt), above: 8pt, stroke: (left: 2pt + colours.overridden), caution)
  }

  = Summary
  #grid(
    columns: (1fr,) * 5, gutter: 6pt,
    tile("Changes landed", total(front.counts), ink),
    ..states.map(state => tile(capital(state), front.counts.at(state), colours.at(state))),
  )
  #text(7.5pt, quiet)[
    Each change has the state that it had when it landed. *Overridden:* the gate refused it, and a person
    let it through with a reason. *Refused:* it was merged although the gate refused it.
    *Unchecked:* a direct push, or a merge whose last commit had no run.
  ]

  #grid(
    columns: (1fr, 1fr), gutter: 22pt,
    figures("Checked merges, by their strongest review", front.reviewed),
    figures("The gate in this period", front.activity),
  )

  #if total(front.counts) > 0 [
    == Trend
    #block(breakable: false, chart(front.trend))
    #breakdown("From", front.trend)

    == Repositories
    #block(breakable: front.by_repo.len() > 12, breakdown("Repository", front.by_repo))
  ]
]

#let changes = (widths: (27mm, 1fr, 21mm, 1.4fr), columns: ("Landed", "Change", "State, commit", "Reviews and decisions"))
#let tables = (
  unchecked: changes + (
    title: "Landed unchecked or refused",
    about: "These reached the default branch with neither a pass nor an override.",
  ),
  merges: changes + (
    title: "Merges",
    about: "Every merge, oldest first. People are named as they were when they acted. A claimed verdict has no trusted signature, so its reviewer’s name is only the record’s word.",
  ),
  decisions: (
    title: "Decisions relied on",
    about: "The team’s public decisions that these reviews cite.",
    widths: (27mm, 1.6fr, 1fr), columns: ("Decision", "Statement", "Ratified"),
  ),
  exceptions: (
    title: "Exceptions",
    about: "Every override given in the period or used by one of its merges. Each covers only the failures shown, on the bytes of that moment.",
    widths: (27mm, 1fr, 1.9fr, 29mm), columns: ("Given", "By", "Reason, and what it covered", "Outcome"),
  ),
  rules: (
    title: "Rules and approvers",
    about: "The server’s settings at the start of the period, and each change to them, to an approving Slack user group, or to a repository’s policy file.",
    widths: (27mm, 1.5fr, 1fr, 1fr), columns: ("When", "Setting", "Before", "After"),
  ),
)

#for section in data.sections {
  let it = tables.at(section.name)
  if section.begins {
    heading(it.title + if section.name != "rules" { " (" + number(section.total) + ")" })
    block(sticky: true, text(quiet, it.about))
  }
  if section.rows.len() == 0 [None is recorded.] else {
    set text(8pt)
    set par(leading: 0.55em)
    table(
      columns: it.widths, head(..it.columns),
      ..section.rows.map(row => {
        // Only a row that could outgrow a page may break across two.
        let long = row.any(cell => cell.map(line => line.at(1).len()).sum(default: 0) > 1200)
        row.map(cell => table.cell(breakable: long, cell.map(styled).join(linebreak())))
      }).flatten(),
    )
  }
}

#if data.last { block(breakable: false, above: 24pt)[
  = How to check this pack
  The file `evidence.json` is attached inside this PDF. It contains everything above, with the files’ hashes
  and #number(front.receipts) receipts. Each receipt proves that one entry is in the ledger, under a signed
  checkpoint. Get the ledger’s public key from its operator, not from this page, and run:

  #block(width: 100%, fill: wash, radius: 3pt, inset: 8pt,
    `slipmark check-evidence THIS.pdf --key KEY --out checked.pdf`)

  That needs no ledger and no network. It checks every receipt, derives the findings from them again, and
  draws fresh pages. Read those: the pages of a PDF can be edited without touching its attachment.

  Receipts cannot show that nothing was left out, and none backs the counts of runs. For that, compare the
  changes with the repository’s own history, or ask the operator for the whole log (`slipmark ledger export`).
  A checkpoint that you were given earlier shows that the log has not been rewritten since.

  #text(8pt, table(
    columns: (27mm, 1fr),
    [Ledger], raw(front.checkpoint.origin),
    [Entries signed], number(front.checkpoint.size),
    [Root hash], raw(front.checkpoint.root),
    [Public key], raw(front.key),
  ))
] }
