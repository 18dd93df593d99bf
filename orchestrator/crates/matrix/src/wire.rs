//! The keys of TLS and HTTP/2: a workload's, and a server's.

use photofinish_load::{Protocol, Trust};
use photofinish_model::plan::{Verification, Wire};

use super::axes::Setting;
use super::file::Files;
use super::keys::{server, workload};
use super::mistake::Result;
use super::section::Section;
use super::tree::Node;

pub(crate) fn of_workload(section: &Section) -> Result<Wire> {
    Ok(Wire {
        tls: section.get(workload::TLS)?,
        protocol: section.get_or_default(workload::PROTOCOL)?,
        resume_tls: section.get_or_default(workload::RESUME_TLS)?,
    })
}

/// Whether the workload's `protocol` is `wanted`, here or elsewhere on its axis. A key of one
/// protocol is then no mistake, and applies only where that is spoken.
pub(crate) fn may_speak(workload: &Section, wanted: Protocol) -> Result<bool> {
    let all = workload.all_values(workload::PROTOCOL)?;
    Ok(all.contains(&wanted) || all.is_empty() && wanted == Protocol::default())
}

/// Files are named from `folder`.
pub(crate) fn of_server(setting: &Setting, folder: &std::path::Path) -> Result<Verification> {
    let section = &setting.section;
    let insecure = section.get_or_default(server::INSECURE)?;
    if insecure {
        section.forbid(&[server::CA], "cannot be combined with `insecure`")?;
    }
    let ca = |node: &Node| {
        let (file, text) = Files::new(folder).text(&setting.fill(node)?, &node.span)?;
        let unusable = |why| node.mistake(format!("cannot use {}: {why}", file.path.display()));
        Trust::Only(text).validate().map_err(unusable)?;
        Ok(file)
    };
    Ok(Verification {
        ca: section.get_with(server::CA, ca)?,
        insecure,
        sni: section.get_with(server::SNI, |node| setting.fill(node))?,
    })
}
