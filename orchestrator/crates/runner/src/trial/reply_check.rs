//! Before the race: do the servers of each table give the same answers to its requests?

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};

use photofinish_load::Reply;
use photofinish_model::plan::{Cell, Class, Plan};
use photofinish_protocol::Difference;

use super::checks::Asker;
use super::difference::{Observed, difference};
use super::{ServerLocation, spec};

/// Every server is asked with the same drawn values.
const SEED: u64 = 0;

#[derive(Default)]
pub(crate) struct ReplyCheck {
    answers: HashMap<Question, Recorded>,
}

struct Recorded {
    observed: Observed,
    /// What it says depends on what was written before, so it cannot be compared.
    unsteady: bool,
}

/// A server as it is started, and what it is asked.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Question {
    server: String,
    request: String,
}

impl Question {
    fn of(cell: &Cell, class: &Class) -> Self {
        let (method, path) = (&class.method, &class.path);
        // What a step or a group is answered depends on the rest of its workload.
        let is_alone = cell.workload.streams.iter().all(|it| it.traffic.is_mix());
        let place = (!is_alone).then(|| (cell.workload.label(), &class.name));
        let request = (
            method,
            path,
            &class.headers,
            &class.body,
            &class.values,
            place,
        );
        Self {
            server: server_key(cell),
            request: format!("{request:?}"),
        }
    }
}

fn server_key(cell: &Cell) -> String {
    // No setting changes what a built-in server answers.
    let label = match cell.server.builtin() {
        Some(kind) => format!("{kind:?}"),
        None => format!("{:?}", cell.server.label()),
    };
    let (services, wire) = (cell.pools.keys(), cell.workload.wire);
    format!("{label} {services:?} {:?} {wire:?}", cell.routes())
}

/// Not where the trials check the body themselves: against an `expect.body`, or against the right
/// answer of a built-in server's fixed endpoint.
fn needs_comparing(table: &[Cell], class: &Class) -> bool {
    let is_users = |cell: &Cell| cell.server.builtin().is_none();
    table.len() > 1
        && class.expect.body.is_none()
        && (class.own_route.is_some() || table.iter().any(is_users))
}

fn is_read(class: &Class) -> bool {
    matches!(class.method.as_str(), "GET" | "HEAD")
}

/// Whether the check itself may change what the servers answer.
pub(crate) fn may_write(plan: &Plan) -> bool {
    let has_sql = |class: &Class| {
        let route = class.own_route.as_ref();
        route.is_some_and(|own| own.statements().count() > 0)
    };
    let mut classes = plan.cells.iter().flat_map(|it| it.workload.all_classes());
    classes.any(|class| !is_read(class) || has_sql(class))
}

/// Each cell with its index, and the cells of its table.
fn cells_in_tables(plan: &Plan) -> impl Iterator<Item = (usize, &Cell, &[Cell])> {
    plan.tables().flat_map(move |places| {
        let table = &plan.cells[places.clone()];
        places.map(move |index| (index, &plan.cells[index], table))
    })
}

/// The cells to check, in groups for which one start of a server will do.
pub(crate) fn groups(plan: &Plan) -> Vec<Vec<usize>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (index, cell, table) in cells_in_tables(plan) {
        let mut classes = cell.workload.classes();
        if classes.any(|class| needs_comparing(table, class)) {
            groups.entry(server_key(cell)).or_default().push(index);
        }
    }
    groups.into_values().collect()
}

impl ReplyCheck {
    /// A request that gets no reply is left to its trial to report.
    pub(crate) async fn record_all(
        &mut self,
        plan: &Plan,
        cells: &[usize],
        location: &ServerLocation,
    ) {
        let mut streams = Vec::new();
        for (_, cell, table) in cells_in_tables(plan).filter(|(index, ..)| cells.contains(index)) {
            for stream in &cell.workload.streams {
                let spec = spec::requests(cell, stream, location).ok();
                streams.extend(spec.map(|spec| (cell, table, stream, spec)));
            }
        }
        let (journeys, others): (Vec<_>, Vec<_>) =
            streams.iter().partition(|it| it.2.journey().is_some());
        let mut questions = Vec::new();
        for (cell, table, stream, spec) in others {
            let classes = stream.classes.iter().enumerate();
            let compared = classes.filter(|(_, class)| needs_comparing(table, class));
            questions.extend(compared.map(|(at, class)| (cell, class, spec, at)));
        }
        questions.sort_by_key(|(_, class, ..)| !is_read(class));
        let (writes, mut asked) = (may_write(plan), HashSet::new());
        let mut asker = Asker::new(&plan.cells[cells[0]].server, &location.address);
        for (cell, class, spec, at) in questions {
            let question = Question::of(cell, class);
            if !asked.insert(question.clone()) {
                continue;
            }
            let (request, expect) = spec.sample(at, SEED);
            // An endpoint that waits has one right answer, and may take seconds over it.
            for _ in 0..if class.wait().is_zero() { 2 } else { 1 } {
                match asker.ask(|_| request.clone(), &expect, spec.timeout).await {
                    (_, Ok(reply)) => self.record(question.clone(), reply, false, writes),
                    (_, Err(_)) => break,
                }
            }
        }
        for (cell, _, stream, spec) in journeys {
            for walked in asker.walk(spec.clone(), SEED).await.unwrap_or_default() {
                if let (Some(step), Ok(reply)) = (stream.classes.get(walked.class), walked.reply) {
                    // Each server has its own ids and tokens.
                    self.record(Question::of(cell, step), reply, true, writes);
                }
            }
        }
    }

    fn record(&mut self, question: Question, reply: Reply, varies: bool, writes: bool) {
        match self.answers.entry(question) {
            Entry::Vacant(unasked) => {
                unasked.insert(Recorded {
                    observed: Observed { reply, varies },
                    unsteady: false,
                });
            }
            Entry::Occupied(asked) => {
                let Recorded { observed, unsteady } = asked.into_mut();
                let outline = |reply: &Reply| (reply.status, reply.body.len());
                observed.varies |= reply.body != observed.reply.body;
                *unsteady |= writes && outline(&reply) != outline(&observed.reply);
            }
        }
    }

    /// The first for each cell that has one.
    pub(crate) fn differences(&self, plan: &Plan) -> Vec<Difference> {
        let (mut found, mut said) = (Vec::new(), HashSet::new());
        for (index, cell, table) in cells_in_tables(plan) {
            found.extend(cell.workload.classes().find_map(|class| {
                let text = self.differs(plan, table, cell, class)?;
                Some(Difference {
                    cell: index,
                    text: match cell.workload.classes().count() {
                        1 => text,
                        _ => format!("to {} {} {text}", class.method, class.path),
                    },
                    is_new: said.insert(Question::of(cell, class)),
                })
            }));
        }
        found
    }

    fn differs(&self, plan: &Plan, table: &[Cell], cell: &Cell, class: &Class) -> Option<String> {
        let recorded = |cell| self.answers.get(&Question::of(cell, class));
        let ours = recorded(cell).filter(|_| needs_comparing(table, class))?;
        let answered = table.iter().filter_map(|one| Some((one, recorded(one)?)));
        let (reference, theirs) =
            answered.min_by_key(|(one, _)| one.server.name != plan.baseline)?;
        if ours.unsteady || theirs.unsteady {
            return None;
        }
        difference(&ours.observed, &theirs.observed, &reference.server.label())
    }
}
