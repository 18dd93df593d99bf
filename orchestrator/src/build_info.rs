//! What this binary was built from, for the header of a saved run.

use photofinish_model::record::Build;

pub(crate) fn this_build() -> Build {
    let libraries = env!("BUILD_LIBRARIES")
        .split(',')
        .filter_map(|pair| pair.split_once('='));
    Build {
        version: env!("CARGO_PKG_VERSION").into(),
        rustc: env!("BUILD_RUSTC").into(),
        opt_level: photofinish_runner::OPT_LEVEL.into(),
        debug_assertions: photofinish_runner::DEBUG_ASSERTIONS,
        libraries: libraries
            .map(|(name, version)| (name.into(), version.into()))
            .collect(),
        lines: [
            ("blocking", photofinish_blocking::SOURCES),
            ("async", photofinish_async::SOURCES),
            ("coroutine", photofinish_coroutine::SOURCES),
        ]
        .map(|(name, sources)| (name.into(), sources.lines()))
        .into(),
    }
}
