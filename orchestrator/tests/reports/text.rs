//! Names, paths and logs stay text in every format.

use photofinish_model::record::Run;
use photofinish_model::units::printable;
use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::charts::words;
use crate::exports::rows;
use crate::runs::{Files, NASTY, varied};

/// A run with [`NASTY`] wherever a user or a server can put text.
pub(crate) fn nasty() -> Run {
    let mut run = varied(NASTY);
    run.header.plan.title = NASTY.into();
    run.header.matrix.path = NASTY.into();
    run.header.matrix.text = NASTY.into();
    for cell in &mut run.header.plan.cells {
        cell.workload.name = format!("{NASTY}{}", cell.workload.name);
        cell.workload.streams[0].classes[0].path = NASTY.into();
        if let Some(num) = cell.workload.params.remove("num") {
            cell.workload
                .params
                .insert(NASTY.into(), format!("{NASTY}{num}").into());
        }
    }
    for trial in run.trials.iter_mut().filter(|trial| trial.reason.is_some()) {
        trial.reason = Some(NASTY.into());
        trial.log_tail = Some(format!("```\n</details></pre>{NASTY}"));
    }
    run
}

#[test]
fn no_file_has_markup_or_a_path_from_a_name() {
    let files = Files::of(&nasty());
    for file in files.0.iter().filter(|file| file.path != "results.json") {
        assert!(!file.text.contains(['\x1b', '\u{202e}']), "{}", file.path);
    }
    assert!(!files.get("report.html").contains("<script"));
    for file in files.charts() {
        let name = file.path.strip_prefix("charts/").unwrap();
        assert!(
            name.chars()
                .all(|c| c.is_alphanumeric() || "-_.".contains(c))
                && !name.contains(".."),
            "{name}"
        );
        assert!(
            !file.text.contains("<script") && words(&file.text).contains("サーバー"),
            "{name}"
        );
    }
}

#[test]
fn no_csv_field_is_a_formula() {
    let rows = rows(Files::of(&nasty()).get("results.csv"));
    assert!(rows[4]["server"].starts_with("'=1+1") && rows[4]["server"].ends_with("サーバー"));
    for text in rows.iter().flat_map(|row| row.keys().chain(row.values())) {
        assert!(!text.starts_with(['=', '+', '-', '@']), "{text}");
    }
}

#[test]
fn markdown_renders_a_name_as_it_was_written() {
    let files = Files::of(&nasty());
    let (mut shown, mut in_code) = (String::new(), false);
    for event in Parser::new_ext(
        files.get("report.md"),
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH,
    ) {
        match event {
            Event::Start(Tag::Link { .. } | Tag::Image { .. }) | Event::Code(_) => {
                panic!("{event:?}")
            }
            Event::Start(tag) => in_code = matches!(tag, Tag::CodeBlock(_)),
            Event::Html(html) | Event::InlineHtml(html) => {
                assert!(
                    ["<br>", "<details><summary>", "</details>\n"]
                        .iter()
                        .any(|ours| html.starts_with(ours))
                        && !html.contains("script"),
                    "{html}"
                );
            }
            Event::Text(text) if !in_code => shown += &text,
            _ => {}
        }
    }
    assert!(!shown.contains("@me") && !shown.contains("www.a"));
    let name = printable(NASTY).replace('\n', " ");
    assert!(shown.replace('\u{2060}', "").starts_with(&name), "{shown}");
}
