//! Short names for commands and URLs, made of what tells them apart.

use photofinish_model::secrets::mask_foreign;

const LONGEST: usize = 24;

/// No two are the same.
pub(super) fn of(contestants: &[String]) -> Vec<String> {
    // Names are saved as they are.
    let masked = Vec::from_iter(contestants.iter().map(|it| mask_foreign(it)));
    let is_gap = |c: char| !c.is_alphanumeric() && !"._-:=".contains(c);
    let words = masked
        .iter()
        .map(|it| it.split(is_gap).filter(|word| !word.is_empty()));
    let words = Vec::from_iter(words.map(Vec::from_iter));
    let name = |own: &Vec<&str>| {
        let is_telling = |word: &&&str| !words.iter().all(|other| other.contains(word));
        let telling = own
            .iter()
            .filter(is_telling)
            .map(|it| it.trim_matches(['-', ':', '.']));
        let mut name = String::new();
        for word in telling.filter(|word| !word.is_empty()) {
            if !name.is_empty() && name.len() + word.len() >= LONGEST {
                break;
            }
            name = format!("{name} {}", &word[..word.floor_char_boundary(LONGEST)]);
        }
        name.trim().replace(' ', "-")
    };
    let names = Vec::from_iter(words.iter().map(name));
    let unique = names.iter().enumerate().map(|(at, name)| {
        match (
            name.as_str(),
            names.iter().filter(|&other| other == name).count(),
        ) {
            ("", _) => format!("#{}", at + 1),
            (_, 1) => name.clone(),
            _ => format!("{name}#{}", at + 1),
        }
    });
    unique.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_is_what_differs() {
        for (given, names) in [
            (["node old.js", "node new.js"], ["old.js", "new.js"]),
            (["http://a:1/v1/items", "http://a:1/v2/items"], ["v1", "v2"]),
            (["./a -w 2", "./a -w 4 --fast"], ["2", "4-fast"]),
            (["./a", "./a"], ["#1", "#2"]),
            (["a --token=hunter22", "b --token=hunter33"], ["a", "b"]),
        ] {
            assert_eq!(super::of(&given.map(String::from)), names);
        }
    }
}
