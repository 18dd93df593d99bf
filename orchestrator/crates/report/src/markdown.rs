//! `report.md`, in GitHub's dialect: the findings in the open, and the rest folded away.

use photofinish_judge::{CellResult, Results, TableResult, Verdict};
use photofinish_model::record::Status;
use photofinish_model::show::counted;
use photofinish_model::units::printable;

use super::fields::{self, absence, flaw, heading};
use super::standing::{self, Standing};
use super::warnings::{self, group};
use super::{Listing, decision, hosts, notes, parts, recipe, setting, study};

/// GitHub refuses a comment of over 65,536 characters. These are the bytes that each part may take.
const OPENING: usize = 6_000;
const ANSWERS: usize = 14_000;
const FINDINGS: usize = 10_000;
const TABLES: usize = 24_000;
const WARNINGS: usize = 5_000;
const SETUP: usize = 3_000;

/// More servers than this make the findings too wide for a column each.
const MOST_COLUMNS: usize = 5;

pub fn markdown(results: &Results) -> String {
    let mut opening = vec![format!("## {}\n\n", text(&results.title))];
    let caveats = notes::caveats(results).into_iter();
    opening.extend(caveats.map(|caveat| format!("> **{}**\n\n", text(&caveat))));
    let tally = standing::tally(results).into_iter().map(|line| item(&line));

    let mut key = vec![setting::method(&results.plan)];
    key.extend(notes::bounds(results).map(Into::into));
    let tables = results.tables.iter().map(|table| section(results, table));
    let warnings = warnings::gather(results);
    let parts = [
        within(OPENING, opening),
        within(ANSWERS, answers(results).into_iter().chain(study(results))),
        within(
            FINDINGS,
            tally.chain(["\n".into()]).chain(findings(results)),
        ),
        text(&key.join(" ")),
        folded("Every figure", &within(TABLES, tables)),
        folded(
            &counted(warnings.len(), "warning"),
            &within(WARNINGS, warnings.iter().map(warning)),
        ),
        folded(
            "The machine and the command",
            &within(SETUP, setup(results)),
        ),
    ];
    let parts = parts.iter().map(|part| part.trim());
    parts
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
        + "\n"
}

/// The decisions, and what the events did.
fn answers(results: &Results) -> Vec<String> {
    let events = results
        .tables
        .iter()
        .filter_map(|table| parts::events(results, table));
    let listings = decision::listings(results).into_iter().chain(events);
    listings.map(|each| listing(&each) + "\n").collect()
}

/// The claims, then the study's tables with their credit.
fn study(results: &Results) -> Vec<String> {
    let mut pieces = Vec::from_iter(
        (!results.claims.is_empty()).then(|| head(&["outcome", "claim"], |_| false)),
    );
    for claim in &results.claims {
        let evidence = format!("{}<br>{}", text(&claim.text), text(&claim.evidence));
        pieces.push(row(&[format!("**{}**", claim.outcome.name()), evidence]));
    }
    pieces.push("\n".into());
    pieces.extend(study::notes(results).iter().map(|note| item(note)));
    pieces.extend(study::tables(results).iter().map(listing));
    pieces
}

fn listing(listing: &Listing) -> String {
    let texts = |fields: &[String]| Vec::from_iter(fields.iter().map(|field| text(field)));
    let columns = texts(&listing.columns);
    let is_figure = |heading: &str| {
        let place = columns.iter().position(|column| column == heading);
        place.is_some_and(|place| listing.is_figure(place))
    };
    let mut out = format!(
        "\n#### {}\n\n{}",
        text(&listing.title),
        head(&columns, is_figure)
    );
    out.extend(listing.rows.iter().map(|fields| match &fields[..] {
        [name] => row(&[format!("**{}**", text(name))]),
        _ => row(&texts(fields)),
    }));
    out += "\n";
    out.extend(
        listing
            .answer
            .iter()
            .map(|answer| format!("{}\n\n", text(answer))),
    );
    out.extend(listing.notes.iter().map(|note| item(note)));
    out
}

/// The lines of a table that has each server's standing in each table of the run.
fn findings(results: &Results) -> Vec<String> {
    let servers = group(results.cells.iter().map(|cell| (&cell.server, ())));
    let races = standing::races(results);
    let wide = servers.len() <= MOST_COLUMNS && races.len() > 1;
    let mut headings = vec!["workload".to_string(), "metric".into()];
    if wide {
        headings.extend(servers.iter().map(|(name, _)| text(name)));
    } else {
        headings.extend(["server".into(), "result".into()]);
    }
    let mut lines = Vec::from_iter(races.first().map(|_| head(&headings, |_| false)));
    for (_, results, table) in races {
        let metric = table.leading_metric;
        let arrow = if metric.higher_is_better() {
            '↑'
        } else {
            '↓'
        };
        let mut fields = vec![text(&table.id), format!("{}&nbsp;{arrow}", metric.name())];
        let result = |cell: &CellResult, standing| {
            let Some(word) = absence(cell) else {
                let figure = text(&fields::with_unit(cell, metric));
                return vec![
                    figure,
                    verdict(standing),
                    text(&flaw(cell).unwrap_or_default()),
                ];
            };
            vec![word.into()]
        };
        let finish = standing::finish(results, table);
        if wide {
            fields.extend(servers.iter().map(|(server, _)| {
                let entry = finish.iter().find(|(cell, _)| cell.server == **server);
                let parts = entry.map(|&(cell, standing)| {
                    let setting = text(&cell.label()[cell.server.len()..]);
                    [result(cell, standing), vec![setting]].concat()
                });
                joined(parts.unwrap_or_default(), "<br>")
            }));
            lines.push(row(&fields));
            continue;
        }
        for (cell, standing) in finish {
            fields.extend([text(&cell.label()), joined(result(cell, standing), ", ")]);
            lines.push(row(&fields));
            fields = vec![String::new(); 2];
        }
    }
    lines
}

fn verdict(standing: Standing) -> String {
    let verdict = match standing.verdict() {
        Some(Verdict::Better | Verdict::Worse) => format!("**{}**", standing.text()),
        _ => standing.text(),
    };
    let interval = standing.interval().map(|interval| format!(" ({interval})"));
    verdict + &interval.unwrap_or_default()
}

fn section(results: &Results, table: &TableResult) -> String {
    let mut out = grid(results, table);
    let streams = results.streams_of(table).into_iter();
    out.extend(streams.map(|(results, stream)| grid(results, stream)));
    out.extend(parts::classes(results, table).as_ref().map(listing));
    for note in notes::of_table(results, table) {
        out += &item(&note.text);
        if !note.log.is_empty() {
            out += &code(&note.log.join("\n"));
        }
    }
    out + "\n"
}

fn grid(results: &Results, table: &TableResult) -> String {
    let mut out = format!(
        "#### {}\n\n{}\n\n",
        text(&table.id),
        text(&notes::load(results, table))
    );
    let cells = &results.cells[table.cells.clone()];
    let (judged, unjudged) = (&table.judged, &table.unjudged);
    if cells.iter().any(|cell| cell.status == Status::Ok) {
        let mut headings = vec!["server"];
        headings.extend(judged.iter().flat_map(|metric| [heading(*metric), "ratio"]));
        headings.extend(unjudged.iter().map(|metric| heading(*metric)));
        headings.extend(["errors", "limited by"]);
        out += &head(&headings, |heading| {
            !["server", "ratio", "limited by"].contains(&heading)
        });
        for cell in cells {
            let mut line = vec![text(&cell.label())];
            if let Some(word) = absence(cell) {
                line.push(word.into());
            } else {
                for &metric in judged {
                    let standing = Standing::of(results, table, cell, metric);
                    line.extend([text(&fields::with_spread(cell, metric)), verdict(standing)]);
                }
                line.extend(
                    unjudged
                        .iter()
                        .map(|metric| text(&fields::figure(cell, *metric))),
                );
                line.extend([text(&fields::errors(cell)), cell.limited_by.name().into()]);
            }
            out += &row(&line);
        }
        out += "\n";
    }
    out
}

fn warning(warning: &warnings::Gathered) -> String {
    let others = warning
        .others
        .iter()
        .map(|line| format!("  {}", item(line)));
    item(&format!("{} [{}]", warning.text, warning.code)) + &others.collect::<String>()
}

fn setup(results: &Results) -> Vec<String> {
    let mut lines = hosts::sentences(results).concat();
    let versions = recipe::versions(results).into_iter();
    lines.extend(versions.map(|(name, version)| format!("{name}: {version}")));
    lines.push(format!("Started: {}", results.started_at));
    let items = lines.iter().map(|line| item(line));
    let command = code(&recipe::command(results));
    let hosts = hosts::listing(results).map(|hosts| listing(&hosts));
    items.chain([command]).chain(hosts).collect()
}

/// As many whole pieces as fit.
fn within(bytes: usize, pieces: impl IntoIterator<Item = String>) -> String {
    let mut out = String::new();
    for piece in pieces {
        if out.len() + piece.len() > bytes {
            return out + "\n*The rest is too long for a comment: see report.html.*\n";
        }
        out += &piece;
    }
    out
}

fn folded(summary: &str, body: &str) -> String {
    match body.trim_end() {
        "" => String::new(),
        body => format!("<details><summary>{summary}</summary>\n\n{body}\n\n</details>"),
    }
}

fn head(headings: &[impl AsRef<str>], is_figure: impl Fn(&str) -> bool) -> String {
    let rule = |heading: &_| {
        if is_figure(AsRef::as_ref(heading)) {
            "--:"
        } else {
            "---"
        }
    };
    row(headings) + &row(&headings.iter().map(rule).collect::<Vec<_>>())
}

fn row(fields: &[impl AsRef<str>]) -> String {
    let fields: Vec<_> = fields.iter().map(AsRef::as_ref).collect();
    format!("| {} |\n", fields.join(" | "))
}

fn joined(mut parts: Vec<String>, between: &str) -> String {
    parts.retain(|part| !part.is_empty());
    parts.join(between)
}

fn item(sentence: &str) -> String {
    format!("- {}\n", text(sentence))
}

fn code(lines: &str) -> String {
    let longest = lines.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("\n{fence}text\n{}\n{fence}\n\n", printable(lines))
}

/// Users' text on one line, with no markup, link, mention or emoji in it.
fn text(raw: &str) -> String {
    let raw = printable(raw).replace(['\n', '\t'], " ");
    let raw = raw.trim();
    let mut out = String::new();
    for (at, character) in raw.char_indices() {
        let (before, after) = (&raw[..at], &raw[at + character.len_utf8()..]);
        let is_markup = match character {
            '-' | '+' => before.is_empty() && !after.is_empty(),
            '.' | ')' => {
                !before.is_empty()
                    && before.bytes().all(|b| b.is_ascii_digit())
                    && !after.starts_with(|c: char| c.is_ascii_digit())
            }
            _ => "\\`*_[]<>&|~#$".contains(character),
        };
        if is_markup {
            out.push('\\');
        }
        out.push(character);
        // GitHub finds these after it has removed the backslashes. A word joiner hides them.
        let is_linked = match character {
            '@' | '#' => true,
            ':' => after.contains(':') || after.starts_with("//"),
            '.' => before.ends_with("www"),
            _ => false,
        };
        if is_linked && !after.starts_with(' ') && !after.is_empty() {
            out += "&#8288;";
        }
    }
    out
}
