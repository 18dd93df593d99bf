//! A CSV file as spreadsheets save it.

use photofinish_load::Table;

/// No text has it, so it shows whether a quote has swallowed the end of the file.
const END: &str = "\0";
/// Splits nothing, since the cells of a lone column are not quoted for every separator.
const NO_SEPARATOR: u8 = 0x1f;

/// The first row that is not empty names the columns. The error quotes no cell, since that may be
/// a password.
pub fn read(text: &str) -> Result<Table, String> {
    let text = format!("{}\n{END}", text.trim_end_matches('\u{1a}'));
    let (separator, text) = separator(&text);
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let mut table = Table::default();
    for record in reader.records() {
        let record = record.map_err(|error| error.to_string())?;
        let line = record.position().map_or(0, |place| {
            let rest = text[place.byte() as usize..].trim_start_matches(['\r', '\n']);
            let skipped = &text[place.byte() as usize..text.len() - rest.len()];
            place.line() as usize + skipped.matches('\n').count()
        });
        let mut cells = Vec::from_iter(record.iter().map(String::from));
        let filled = cells.iter().rposition(|cell| !cell.is_empty());
        let (width, filled) = (table.columns.len(), filled.map_or(0, |last| last + 1));
        if filled == 0 || cells == [END] {
            continue;
        } else if cells.iter().any(|cell| cell.contains(END)) {
            return Err(format!("a quote that opens in line {line} is never closed"));
        } else if width == 0 {
            cells.truncate(filled);
            table.columns = columns(cells)?;
        } else if width == 1 && filled > 1 && table.rows.is_empty() {
            return Err(format!(
                "line {line} has more cells than the line above it, which has to name the \
                 columns: take out any title"
            ));
        } else if filled > width || cells.len() < width {
            return Err(format!(
                "line {line} has {}, and the heading has {width}. A cell with {:?} in it needs \
                 quotes",
                crate::show::counted(cells.len(), "cell"),
                char::from(separator)
            ));
        } else {
            cells.truncate(width);
            table.rows.push(cells);
        }
    }
    match table.rows.is_empty() {
        true => Err("it has no rows below a heading that names the columns".into()),
        false => Ok(table),
    }
}

fn columns(names: Vec<String>) -> Result<Vec<String>, String> {
    let mut named = names.iter().enumerate().filter(|it| !it.1.is_empty());
    match named.find(|&(at, name)| names[..at].contains(name)) {
        Some((at, _)) => Err(format!("column {} has the name of an earlier one", at + 1)),
        None => Ok(names),
    }
}

/// The one that Excel's `sep=` line names, or else the heading's commonest. Also the text after
/// such a line.
fn separator(text: &str) -> (u8, &str) {
    if let Some(rest) = text.strip_prefix("sep=")
        && let [separator @ ..0x80, b'\r' | b'\n', ..] = rest.as_bytes()
    {
        return (*separator, &rest[1..]);
    }
    let mut is_quoted = false;
    let unquoted = text.trim_start().bytes().filter(|&byte| {
        is_quoted ^= byte == b'"';
        !is_quoted
    });
    let heading = Vec::from_iter(unquoted.take_while(|&byte| byte != b'\n'));
    let counted = b",;\t".map(|it| (heading.iter().filter(|&&byte| byte == it).count(), it));
    let commonest = counted.into_iter().max_by_key(|it| it.0);
    let found = commonest.filter(|it| it.0 > 0);
    (found.map_or(NO_SEPARATOR, |it| it.1), text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_gives_the_same_table() {
        for text in [
            "name,pass word\nann,\"a,;\"\"b\"\nbé,\n",
            "name;pass word\r\nann;\"a,;\"\"b\"\r\n;\r\nbé;",
            "\n\"name\"\t\"pass word\"\t\nann\t\"a,;\"\"b\"\t\n\nbé\t\t\n\u{1a}",
            "sep=|\r\nname | pass word\r\nann|a,;\"b\r\n bé |\r\n",
        ] {
            let table = read(text).unwrap();
            assert_eq!(table.columns, ["name", "pass word"], "{text:?}");
            assert_eq!(table.rows, [["ann", "a,;\"b"], ["bé", ""]], "{text:?}");
        }
        assert_eq!(read("price\n1,5\n").unwrap().rows, [["1,5"]]);
    }

    #[test]
    fn a_broken_file_gets_its_cause_and_none_of_its_cells() {
        for (text, cause) in [
            ("a,b\n\nhunter2,2,3\n", "line 3 has 3 cells"),
            ("a,b\r\n1,2\r\nhunter2\r\n", "line 3 has 1 cell,"),
            ("a,b\n1,\"hunter2\n3,4\n", "opens in line 2"),
            ("hunter2,hunter2\n1,2\n", "column 2"),
            ("hunter2,\na,b\n1,2\n", "any title"),
            ("hunter2,b\n,\n", "no rows"),
            ("", "no rows"),
        ] {
            let error = read(text).unwrap_err();
            assert!(
                error.contains(cause) && !error.contains("hunter2"),
                "{error}"
            );
        }
    }
}
