//! Turns a matrix file into a plan, or into the first mistake in it.
//!
//! `tree` parses the file, `keys` says what may stand in it, a module for each section reads it,
//! and `plan` puts those together.

mod axes;
mod builtin;
mod cells;
mod claims;
mod doubts;
mod events;
mod exclude;
mod file;
mod headroom;
mod hosts;
mod journeys;
mod keys;
mod limits;
mod load_settings;
mod mistake;
mod overrides;
mod plan;
mod quick;
mod read;
mod replay;
mod requests;
mod roles;
mod routes;
mod run;
mod schema;
mod section;
mod selectors;
mod servers;
mod services;
mod slices;
mod stages;
mod study;
#[cfg(test)]
mod tests;
mod tree;
mod values;
mod wire;
mod workloads;

use std::path::Path;

use annotate_snippets::Level;
use photofinish_contract::steps::OwnRoute;
use photofinish_model::files::sha256;
use photofinish_model::plan::Plan;
use photofinish_model::record::{MatrixFile, Overrides};
use photofinish_model::secrets;

use self::mistake::{Mistake, Result, Span, Text};
pub use self::schema::schema;
use self::section::Section;
use self::tree::Entry;

pub struct Matrix {
    pub plan: Plan,
    pub file: MatrixFile,
    /// What is allowed but probably not meant, laid out for the terminal.
    pub warnings: Vec<String>,
}

/// The error is the mistake, laid out for the terminal.
pub fn load(path: &Path, overrides: &Overrides) -> std::result::Result<Matrix, String> {
    with_texts(path, file::matrix(path), |texts| {
        interpret(path, overrides, texts)
    })
}

/// Like [`load`], for text that is to be read as if it were the file at `path`.
pub fn load_text(
    path: &Path,
    text: &str,
    overrides: &Overrides,
) -> std::result::Result<Matrix, String> {
    with_texts(path, Ok(text.into()), |texts| {
        interpret(path, overrides, texts)
    })
}

/// Its `[routes]` alone, with the error as for [`load`].
pub fn load_routes(path: &Path) -> std::result::Result<Vec<OwnRoute>, String> {
    with_texts(path, file::matrix(path), |texts| {
        let root = tree::parse(&texts[0].content, 0)?;
        routes::read(&Section::new(&Span::default(), &root, &keys::root::keys())?)
    })
}

fn with_texts<T>(
    path: &Path,
    content: std::result::Result<String, String>,
    read: impl FnOnce(&mut Vec<Text>) -> Result<T>,
) -> std::result::Result<T, String> {
    let mut texts = Vec::new();
    let result = content.map_err(Mistake::new).and_then(|content| {
        texts.push(Text {
            name: path.display().to_string(),
            content,
        });
        read(&mut texts)
    });
    result.map_err(|mistake| mistake.render(Level::ERROR, &texts))
}

fn interpret(path: &Path, overrides: &Overrides, texts: &mut Vec<Text>) -> Result<Matrix> {
    let mut root = tree::parse(&texts[0].content, 0)?;
    let quick = overrides::take_quick(&mut root)?;
    if overrides.set.len() > limits::ENTRIES {
        let mistake = Mistake::new(format!("the limit is {} uses of --set", limits::ENTRIES));
        return Err(mistake.help("put the settings in the file"));
    }
    let sets = overrides
        .set
        .iter()
        .map(|argument| overrides::assignment(argument, texts));
    let sets = sets.collect::<Result<Vec<_>>>()?;
    let mut all_sets = Vec::new();
    for set in &sets {
        tree::overlay(&mut all_sets, set.clone());
    }
    let laid_over = |quick: Option<&Vec<Entry>>| {
        let mut root = root.clone();
        for layer in quick.into_iter().chain([&all_sets]) {
            tree::overlay(&mut root, layer.clone());
        }
        root
    };
    let plan_with = |quick: Option<&Vec<Entry>>| {
        let root = laid_over(quick);
        let is_whole = quick.is_none()
            && sets.is_empty()
            && overrides.servers.is_empty()
            && overrides.workloads.is_empty();
        let mut plan = plan::read(&root, path, overrides, is_whole)?;
        // The quick form answers only for the lengths that it gives itself.
        slices::settle(&mut plan, &root, quick.unwrap_or(&root)).map(|()| plan)
    };

    // Both forms are read, so that a mistake in one is not hidden by running the other. But cells
    // that are picked from the full form need not be in the quick one.
    let mut plan = plan_with(None)?;
    let is_picked = !overrides.servers.is_empty() || !overrides.workloads.is_empty();
    let quick_plan = quick
        .as_ref()
        .filter(|_| overrides.quick || !is_picked)
        .map(|quick| plan_with(Some(quick)))
        .transpose()?;
    match quick_plan {
        _ if !overrides.quick => {}
        Some(quick_plan) => plan = quick_plan,
        None => {
            quick::shorten(&mut plan, &sets);
            slices::settle(&mut plan, &root, &[])?;
        }
    }
    secrets::learn_plan(&plan);
    let doubts = doubts::find_all(
        &laid_over(quick.as_ref().filter(|_| overrides.quick)),
        &plan,
    );
    let warnings = Vec::from_iter(doubts.iter().map(|it| it.render(Level::WARNING, texts)));
    if let Some((study, quick)) = plan.study.as_mut().zip(quick).filter(|_| overrides.quick) {
        study.scaled = overrides::changes(&root, &quick);
    }

    let file = MatrixFile {
        path: texts[0].name.clone(),
        text: secrets::mask_matrix(&texts[0].content),
        sha256: fingerprint(&texts[0].content, overrides, &plan),
        overrides: Overrides {
            set: overrides
                .set
                .iter()
                .map(|set| secrets::mask_assignment(set))
                .collect(),
            ..overrides.clone()
        },
    };
    Ok(Matrix {
        plan,
        file,
        warnings,
    })
}

fn fingerprint(content: &str, overrides: &Overrides, plan: &Plan) -> String {
    let mut plan = plan.clone();
    let files: Vec<_> = plan
        .files_mut()
        .into_iter()
        .map(|file| &file.sha256)
        .collect();
    let Overrides {
        quick,
        set,
        servers,
        workloads,
    } = overrides;
    sha256(
        serde_json::json!([content, quick, set, servers, workloads, files])
            .to_string()
            .as_bytes(),
    )
}
