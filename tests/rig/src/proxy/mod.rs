//! A loopback proxy in front of the API server, which records every request and misbehaves on demand.
//!
//! It ends TLS with the API server's own certificate and passes the client's bearer token on, so
//! RBAC applies as it would without it. A proxy costs one port: give each process its own, and
//! its record is that process's alone.
//!
//! ```no_run
//! # use nodemuster_rig::{*, proxy::*};
//! # async fn example(cluster: &ControlPlane, token: &str, binary: &str) {
//! let proxy = Proxy::start(cluster);
//! let kubeconfig = cluster.kubeconfig_for(token, proxy.address());
//! let _agent = Nodemuster::agent(binary, &kubeconfig, "infra-1", &[]).await;
//!
//! proxy.disrupt(Verb::Watch.of("pods"), Fault::status(500));
//! let bytes: usize = proxy.exchanges(ANY).iter().map(|exchange| exchange.bytes).sum();
//! # }
//! ```

mod connection;
mod exchange;
mod fault;

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::broadcast;
use tokio::task::JoinHandle;

use self::connection::{Interruption, Route};
pub use self::exchange::{ANY, Exchange, Requests, Verb};
pub use self::fault::Fault;
use crate::control_plane::ControlPlane;
use crate::process::Port;
use crate::wait::OrPanic;

pub struct Proxy {
    port: Port,
    route: Arc<Route>,
    shared: Arc<Shared>,
    /// `None` while it refuses connections.
    acceptor: Mutex<Option<JoinHandle<()>>>,
}

/// What becomes of a new connection.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Door {
    #[default]
    Open,
    /// Nothing listens, so the attempt is not recorded either.
    Refuse,
    /// Accepted and reset, as by a load balancer with no backend.
    Reset,
    /// Accepted, and never answered or closed.
    Silent,
}

struct Shared {
    state: Mutex<State>,
    interruptions: broadcast::Sender<(Requests, Interruption)>,
}

#[derive(Default)]
struct State {
    door: Door,
    rules: Vec<Rule>,
    exchanges: Vec<Exchange>,
    arrivals: Vec<Instant>,
    open_connections: usize,
}

struct Rule {
    requests: Requests,
    fault: Fault,
    /// The lists that have lifted it for their own watches, if a list does.
    relisted: Option<Vec<Exchange>>,
}

impl Proxy {
    pub fn start(cluster: &ControlPlane) -> Self {
        // A fleet's connections, two sockets each, outnumber the usual soft limit of 1,024 files.
        let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).expect("the limit is readable");
        setrlimit(Resource::RLIMIT_NOFILE, most, most).expect("a soft limit can be raised");

        let proxy = Self {
            port: Port::reserve(),
            route: Arc::new(Route::to(cluster).or_panic()),
            shared: Arc::new(Shared {
                state: Mutex::default(),
                interruptions: broadcast::Sender::new(64),
            }),
            acceptor: Mutex::default(),
        };
        proxy.set_door(Door::Open);
        proxy
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// Makes future `requests` meet `fault`. The latest rule that matches wins.
    ///
    /// A watch that is open already goes on, until it is [`cut`](Self::cut).
    pub fn inject(&self, requests: Requests, fault: Fault) {
        self.add_rule(requests, fault, None);
    }

    /// [`Self::inject`], and then [`Self::cut`], so that open watches meet the fault too.
    pub fn disrupt(&self, requests: Requests, fault: Fault) {
        self.inject(requests, fault);
        self.cut(requests);
    }

    /// Makes each watch meet `fault` until the client lists its objects again, as lost history does.
    pub fn inject_until_relisted(&self, fault: Fault) {
        self.add_rule(Verb::Watch.any(), fault, Some(Vec::new()));
    }

    fn add_rule(&self, requests: Requests, fault: Fault, relisted: Option<Vec<Exchange>>) {
        self.shared.state().rules.push(Rule { requests, fault, relisted });
    }

    /// Closes the connections that carry `requests` now; with [`ANY`], idle ones too.
    pub fn cut(&self, requests: Requests) {
        self.shared.interrupt(requests, Interruption::Cut);
    }

    /// The same connections stay open and never carry another byte, even after [`Self::heal`].
    pub fn silence(&self, requests: Requests) {
        self.shared.interrupt(requests, Interruption::Silence);
    }

    pub fn set_door(&self, door: Door) {
        self.shared.state().door = door;
        let mut acceptor = self.acceptor.lock().expect("no holder panics");
        if door != Door::Refuse {
            acceptor.get_or_insert_with(|| {
                let listener = listen(self.address()).expect("the port is reserved");
                tokio::spawn(accept(listener, self.route.clone(), self.shared.clone()))
            });
        } else if let Some(task) = acceptor.take() {
            task.abort();
        }
    }

    /// Drops every rule and opens the door. What hangs already hangs on.
    pub fn heal(&self) {
        self.shared.state().rules.clear();
        self.set_door(Door::Open);
    }

    /// The record of `requests`, oldest first. That of an open watch grows.
    pub fn exchanges(&self, requests: Requests) -> Vec<Exchange> {
        let state = self.shared.state();
        let matching = state.exchanges.iter().filter(|it| requests.include(it));
        matching.cloned().collect()
    }

    /// When each connection was accepted, whether or not it came to carry a request.
    pub fn arrivals(&self) -> Vec<Instant> {
        self.shared.state().arrivals.clone()
    }

    /// The connections that are open now, silent ones aside.
    pub fn open_connections(&self) -> usize {
        self.shared.state().open_connections
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.set_door(Door::Refuse);
        self.cut(ANY);
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(1024)
}

async fn accept(listener: TcpListener, route: Arc<Route>, shared: Arc<Shared>) {
    loop {
        let (client, _) = listener.accept().await.expect("a free file descriptor");
        tokio::spawn(connection::attend(client, route.clone(), shared.clone()));
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    fn interrupt(&self, requests: Requests, interruption: Interruption) {
        // It fails only when there is no connection to interrupt.
        let _ = self.interruptions.send((requests, interruption));
    }
}

impl State {
    /// Records a request, and returns its place in the record and the fault that it meets.
    fn admit(&mut self, exchange: Exchange) -> (usize, Option<Fault>) {
        if exchange.verb == Verb::List {
            let lifted = self.rules.iter_mut().flat_map(|rule| &mut rule.relisted);
            lifted.for_each(|relisted| relisted.push(exchange.clone()));
        }
        let rule = self.rules.iter().rfind(|rule| {
            let mut relisted = rule.relisted.iter().flatten();
            rule.requests.include(&exchange) && !relisted.any(|it| it.renews(&exchange))
        });
        let fault = rule.map(|rule| rule.fault.clone());
        self.exchanges.push(exchange);
        (self.exchanges.len() - 1, fault)
    }
}
