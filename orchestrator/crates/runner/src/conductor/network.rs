//! Checks that each host reaches those that it has to, at their addresses.

use anyhow::{Result, anyhow, bail};
use photofinish_model::plan::{Plan, Program, Role};

use super::Crew;
use crate::protocol::{Beacon, HostOrder, Order};
use crate::trial::fixed_port;

/// Nothing of a trial may be running. The error names each pair of hosts that fails.
pub(crate) async fn check(crew: &Crew, plan: &Plan) -> Result<()> {
    let servers = plan.cells.iter().map(|cell| &cell.server);
    let started = servers.filter(|server| !matches!(server.program, Program::Url(_)));
    // A firewall may leave only the fixed ports open.
    let server_port = started.map(|server| fixed_port(server).unwrap_or(0)).min();
    let service_port = plan.starts_services().then_some(0);

    let mut failures = Vec::new();
    for (role, visitors, port) in [
        (Role::Server, Role::Load, server_port),
        (Role::Services, Role::Server, service_port),
    ] {
        let host = crew.first(role);
        let name = &crew.hosts[host].name;
        let visitors = Vec::from_iter(crew.with(visitors).filter(|&visitor| visitor != host));
        let Some(port) = port.filter(|_| !visitors.is_empty()) else {
            continue;
        };
        let lit = crew
            .call(host, Order::Host(HostOrder::Light { port }))
            .await;
        let beacon: Beacon = lit.map_err(|setback| anyhow!("host `{name}`: {}", setback.reason))?;
        let sight = |&visitor| crew.call::<()>(visitor, Order::Host(HostOrder::Sight(beacon)));
        let sights = Vec::from_iter(visitors.iter().map(sight));
        for (visitor, sight) in visitors.into_iter().zip(sights) {
            failures.extend(sight.await.err().map(|setback| {
                format!(
                    "host `{}` cannot reach `{name}` at {}: {}",
                    crew.hosts[visitor].name, beacon.address, setback.reason
                )
            }));
        }
        let _ = crew.call::<()>(host, Order::Host(HostOrder::Douse)).await;
    }
    if !failures.is_empty() {
        bail!(
            "{}\nCheck its `address`, the route to it and any firewall.",
            failures.join("\n")
        );
    }
    Ok(())
}
