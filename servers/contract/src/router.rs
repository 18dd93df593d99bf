//! From a request to the work that it asks for: a fixed endpoint, or a route of the matrix.

use std::collections::BTreeSet;
use std::io::Read;
use std::sync::{Mutex, PoisonError};

use crate::sql::Unprepared;
use crate::steps::{self, CompiledRoute, Execution, OwnRoute};
use crate::{Allow, Refusal, Reply, Route, Service};

/// The largest body that a route of the matrix takes.
pub const MAX_BODY: usize = 1 << 20;

pub struct Router {
    routes: &'static [OwnRoute],
    /// One for each route.
    compiled: Vec<CompiledRoute>,
    /// What every connection to PostgreSQL prepares.
    pub(crate) statements: Vec<Unprepared>,
    /// The `Allow` headers sent so far. may_minihttp wants them `'static`, so each is leaked once.
    allows: Mutex<BTreeSet<&'static str>>,
}

pub enum Work {
    Fixed(Route),
    Own(Box<OwnRequest>),
}

pub struct OwnRequest {
    compiled: &'static CompiledRoute,
    target: String,
    body: Vec<u8>,
}

impl Router {
    /// It lives as long as the process, which spares each request a reference count.
    pub(crate) fn new(routes: Vec<OwnRoute>) -> &'static Router {
        let (routes, mut statements) = (&*routes.leak(), Unprepared::fixed());
        let compile = |route| CompiledRoute::new(route, &mut statements);
        Box::leak(Box::new(Router {
            routes,
            compiled: routes.iter().map(compile).collect(),
            statements,
            allows: Mutex::default(),
        }))
    }

    /// The error is the reply that refuses the request.
    #[inline]
    pub fn find(&'static self, method: &str, target: &str) -> Result<Work, Reply> {
        match Route::parse(method, target) {
            Ok(route) => Ok(Work::Fixed(route)),
            Err(Refusal::UnknownPath) => self.find_own(method, target),
            Err(refusal) => Err(Reply::refusal(method, refusal)),
        }
    }

    fn find_own(&'static self, method: &str, target: &str) -> Result<Work, Reply> {
        let index = steps::find(self.routes, method, target)
            .and_then(|route| self.routes.element_offset(route))
            .ok_or_else(|| Reply::refusal(method, self.refusal(target)))?;
        Ok(Work::Own(Box::new(OwnRequest {
            compiled: &self.compiled[index],
            target: target.into(),
            body: Vec::new(),
        })))
    }

    fn refusal(&self, target: &str) -> Refusal {
        let fitting = self.routes.iter().filter(|route| route.has_path(target));
        let methods: BTreeSet<_> = fitting.map(|route| route.method.as_str()).collect();
        if methods.is_empty() {
            return Refusal::UnknownPath;
        }
        let header = format!("Allow: {}", Vec::from_iter(methods).join(", "));
        let mut allows = self.allows.lock().unwrap_or_else(PoisonError::into_inner);
        let known = allows.get(header.as_str()).copied();
        let header = known.unwrap_or_else(|| header.leak());
        allows.insert(header);
        Refusal::WrongMethod(Allow(header))
    }
}

impl Work {
    /// The first service that it will ask for a connection.
    pub fn service(&self) -> Option<Service> {
        match self {
            Work::Fixed(route) => route.service(),
            Work::Own(request) => request
                .compiled
                .route
                .steps
                .iter()
                .find_map(|it| it.service()),
        }
    }
}

impl OwnRequest {
    /// `length` is `None` for a chunked body, which may_minihttp cannot read. What is left
    /// unread is the caller's to skip.
    pub fn read_body(&mut self, length: Option<usize>, mut body: impl Read) -> Result<(), Reply> {
        let read = match length {
            None => Err(Refusal::NoLength),
            Some(length) if length > MAX_BODY => Err(Refusal::TooLarge),
            Some(length) => {
                self.body = vec![0; length];
                let read = body.read_exact(&mut self.body);
                read.map_err(|_| Refusal::CutShort)
            }
        };
        read.map_err(|refusal| Reply::refusal(&self.compiled.route.method, refusal))
    }

    /// Finds every value that the steps need, so that none runs if one is missing.
    pub fn start(self) -> Result<Execution, Reply> {
        Execution::new(self.compiled, &self.target, &self.body)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_literal_route_with_the_method_is_taken() {
        let routes = [
            ("GET", "/{a}/{b}"),
            ("GET", "/{a}/new"),
            ("GET", "/orders/{b}"),
            ("PUT", "/orders/new"),
            ("POST", "/{a}"),
        ];
        let router = Router::new(Vec::from(routes.map(|(method, path)| OwnRoute {
            name: path.into(),
            method: method.into(),
            path: path.into(),
            steps: Vec::new(),
        })));
        for (method, target, found) in [
            ("GET", "/x/y", "/{a}/{b}"),
            ("GET", "/x/new?y", "/{a}/new"),
            ("GET", "/orders/new", "/orders/{b}"),
            ("POST", "/x", "/{a}"),
            ("GET", "/get", "Get"),
            ("POST", "/get", "405 GET"),
            ("POST", "/orders/new", "405 GET, PUT"),
            ("POST", "/orders/1", "405 GET"),
            ("GET", "/x/", "404 "),
            ("GET", "/x/y/z", "404 "),
        ] {
            let seen = match router.find(method, target) {
                Ok(Work::Own(request)) => request.compiled.route.name.clone(),
                Ok(Work::Fixed(route)) => format!("{route:?}"),
                Err(it) => format!("{} {}", it.status, it.allow.map_or("", Allow::methods)),
            };
            assert_eq!(seen, found, "{method} {target}");
        }
    }
}
