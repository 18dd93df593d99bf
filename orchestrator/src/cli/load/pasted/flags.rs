//! The flags of other load generators that `load` does not have.

use self::Meaning::*;

/// A set of tools, with a bit for each.
pub(super) type Tools = u8;
/// wrk2 too.
pub(super) const WRK: Tools = 1;
pub(super) const HEY: Tools = 2;
pub(super) const OHA: Tools = 4;
/// curl or ab, whose flags people mix into any line.
const ELSE: Tools = 0;

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    /// We do that anyway, or it changes nothing in the load.
    Needless,
    Ours(&'static str),
    Header(&'static str),
    Method,
    BodyFile,
    BasicAuth,
    /// `-T` is the timeout in wrk, and the type of the body in the others.
    TypeOrTimeout,
    Rate,
    Format,
    /// Needless with this value. Any other gets the advice.
    Only(&'static str, &'static str),
    /// With what to do instead.
    Lacking(&'static str),
}

pub(super) struct Foreign {
    /// Separated by spaces.
    names: &'static str,
    pub tools: Tools,
    pub takes_value: bool,
    pub meaning: Meaning,
}

const fn switch(names: &'static str, tools: Tools, meaning: Meaning) -> Foreign {
    Foreign {
        names,
        tools,
        takes_value: false,
        meaning,
    }
}

const fn valued(names: &'static str, tools: Tools, meaning: Meaning) -> Foreign {
    Foreign {
        takes_value: true,
        ..switch(names, tools, meaning)
    }
}

const DIRECT: &str =
    "give the server's own address in the URL, and its name with -H \"Host: NAME\"";
const VARIED: &str = "for a list of URLs, use --replay FILE. For other requests that vary, give a \
    workload `values` or a mix in a matrix, and `photofinish run` it";
const SCRIPT: &str = "no Lua is run. Give the request with --method, -H and --body or --body-file, \
    or use a matrix for requests that vary";

/// In hey, this takes a value.
static WRK2_U: Foreign = switch("-U", WRK, Needless);

#[rustfmt::skip]
static ALL: &[Foreign] = &[
    switch("--latency -L --u_latency", WRK, Needless),
    valued("-R", WRK, Ours("--rate")),
    valued("-s --script", WRK, Lacking(SCRIPT)),
    switch("-B --batch_latency", WRK, Lacking("--pipeline times each request by itself")),
    valued("-T", WRK | HEY | OHA, TypeOrTimeout),

    valued("-z", HEY | OHA, Ours("--duration")),
    valued("-q", HEY | OHA, Rate),
    valued("-m", HEY | OHA, Method),
    valued("-D", HEY | OHA, BodyFile),
    valued("-A", HEY | OHA, Header("Accept")),
    valued("-a", HEY | OHA, BasicAuth),
    valued("--host", HEY | OHA, Header("Host")),
    valued("-x", HEY | OHA, Lacking(DIRECT)),
    valued("-o", HEY | OHA, Format),
    switch("--disable-keepalive", HEY | OHA, Ours("--no-keep-alive")),
    switch("--disable-compression", HEY | OHA, Needless),

    valued("-U", HEY, Header("User-Agent")),
    valued("-host", HEY, Header("Host")),
    valued("-cpus --cpus", HEY, Ours("--threads")),
    switch("-disable-keepalive", HEY, Ours("--no-keep-alive")),
    switch("-disable-compression -disable-redirects --disable-redirects", HEY, Needless),
    switch("-h2 --h2", HEY, Ours("--http2")),

    switch("--no-tui --no-color --latency-correction --no-pre-lookup", OHA, Needless),
    switch("-w --wait-ongoing-requests-after-deadline --stats-success-breakdown", OHA, Needless),
    valued("--fps -u --time-unit", OHA, Needless),
    switch("-j", OHA, Ours("--json")),
    valued("--output-format --output", OHA, Format),
    valued("-r --redirect", OHA, Only("0", "redirects are not followed. For a rate, write --rate")),
    valued("--http-version", OHA, Only("1.1", "for HTTP/2, write --http2")),
    valued("-p", OHA, Ours("--multiplex")),
    valued("--connect-timeout", OHA, Lacking("--timeout limits a connect too")),
    valued("--burst-delay --burst-rate", OHA, Lacking("for uneven load, use --rate with --arrivals poisson")),
    switch("--rand-regex-url --urls-from-file", OHA, Lacking(VARIED)),
    valued("-Z --max-repeat --dump-urls", OHA, Lacking(VARIED)),
    valued("-F --form", OHA, Lacking("give the encoded form with --body-file, and its Content-Type with -H")),
    switch("--ipv4 --ipv6", OHA, Lacking(DIRECT)),
    valued("--connect-to --unix-socket --proxy-header", OHA, Lacking(DIRECT)),
    valued("--cert --key", OHA, Lacking("no client certificate can be sent")),
    valued("--aws-sigv4 --aws-session", OHA, Lacking("give the signed headers with -H")),
    valued("--db-url", OHA, Lacking("save the output of --json")),
    switch("--debug", OHA, Lacking("for a single request, write -n 1 -c 1")),

    valued("-X --request", ELSE, Method),
    valued("--data --data-raw --data-binary", ELSE, Lacking("write --body, or --body-file for a file")),
    valued("--cacert", ELSE, Ours("--ca")),
    switch("--http2-prior-knowledge", ELSE, Ours("--http2")),
    switch("-k", ELSE, Ours("--insecure")),
];

pub(super) fn find(flag: &str, is_wrk2: bool) -> Option<&'static Foreign> {
    let mut all = is_wrk2.then_some(&WRK2_U).into_iter().chain(ALL);
    all.find(|it| it.names.split(' ').any(|name| name == flag))
}

pub(super) fn tool(name: &str) -> Option<Tools> {
    match name {
        "wrk" | "wrk2" => Some(WRK),
        "hey" => Some(HEY),
        "oha" => Some(OHA),
        _ => None,
    }
}
