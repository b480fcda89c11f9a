//! One client connection, and the connection to the API server that mirrors it.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Error, Result};
use futures_util::{StreamExt, TryStreamExt};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::fault::Chunks;
use super::{ANY, Door, Exchange, Requests, Shared};
use crate::control_plane::ControlPlane;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Interruption {
    Cut,
    Silence,
}

/// The way to the API server, and the TLS on both sides.
pub(super) struct Route {
    server: SocketAddr,
    acceptor: TlsAcceptor,
    connector: TlsConnector,
}

impl Route {
    pub fn to(cluster: &ControlPlane) -> Result<Self> {
        let chain: Vec<_> =
            CertificateDer::pem_file_iter(cluster.certificate())?.collect::<Result<_, _>>()?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(chain.clone());
        #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let as_client = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let as_server = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::from_pem_file(cluster.private_key())?)?;
        Ok(Self {
            server: cluster.address(),
            acceptor: Arc::new(as_server).into(),
            connector: Arc::new(as_client).into(),
        })
    }
}

struct Connection {
    shared: Arc<Shared>,
    /// Where its latest request stands in the record.
    latest: Mutex<Option<usize>>,
}

pub(super) async fn attend(client: TcpStream, route: Arc<Route>, shared: Arc<Shared>) {
    let mut interruptions = shared.interruptions.subscribe();
    let door = {
        let mut state = shared.state();
        state.arrivals.push(Instant::now());
        state.door
    };
    if matches!(door, Door::Reset | Door::Refuse) {
        let _ = client.set_zero_linger();
        return;
    }

    let connection = Connection { shared, latest: Mutex::default() };
    // Silence is a relay that keeps its sockets and is no longer polled.
    let mut relay = pin!(connection.relay(client, &route));
    let mut open = (door == Door::Open).then(|| Open::count(&connection.shared));
    loop {
        tokio::select! {
            biased;
            Ok((requests, interruption)) = interruptions.recv() => match interruption {
                _ if !connection.carries(requests) => {}
                Interruption::Cut => return,
                Interruption::Silence => open = None,
            },
            // Whichever side failed, the other learns of it as the connection closes.
            _ = &mut relay, if open.is_some() => return,
        }
    }
}

impl Connection {
    fn carries(&self, requests: Requests) -> bool {
        let latest = *self.latest.lock().expect("no holder panics");
        requests == ANY
            || latest.is_some_and(|index| {
                let exchange = &self.shared.state().exchanges[index];
                exchange.ended.is_none() && requests.include(exchange)
            })
    }

    async fn relay(&self, client: TcpStream, route: &Route) -> Result<()> {
        let server = TcpStream::connect(route.server).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let (client, server) = tokio::try_join!(
            route.acceptor.accept(client),
            route.connector.connect("kubernetes".try_into()?, server),
        )?;
        let (sender, upstream) = handshake(TokioIo::new(server)).await?;
        let sender = tokio::sync::Mutex::new(sender);
        let service = service_fn(|request| async {
            let response = self.answer(request, &sender).await?;
            anyhow::Ok(response.map(|body| StreamBody::new(body.map_ok(Frame::data))))
        });
        let server = hyper::server::conn::http1::Builder::new();
        let mut downstream = pin!(server.serve_connection(TokioIo::new(client), service));
        tokio::select! {
            result = &mut downstream => return Ok(result?),
            _ = upstream => downstream.as_mut().graceful_shutdown(),
        }
        Ok(downstream.await?)
    }

    async fn answer(
        &self,
        request: Request<Incoming>,
        sender: &tokio::sync::Mutex<SendRequest<Incoming>>,
    ) -> Result<Response<Chunks>> {
        let (index, fault) = self.shared.state().admit(Exchange::begin(&request));
        *self.latest.lock().expect("no holder panics") = Some(index);
        let entry = Entry { shared: self.shared.clone(), index };
        let forward = |request| async {
            let mut sender = sender.lock().await;
            sender.ready().await?;
            let response = sender.send_request(request).await?;
            Ok(response.map(|body| body.into_data_stream().map_err(Error::from).boxed()))
        };
        let response = match fault {
            Some(fault) => fault.answer(request, forward).await?,
            None => forward(request).await?,
        };
        entry.update(|exchange| exchange.status = Some(response.status().as_u16()));
        Ok(response.map(|body| {
            body.inspect_ok(move |chunk| entry.update(|exchange| exchange.bytes += chunk.len()))
                .boxed()
        }))
    }
}

/// An exchange's place in the record. The exchange ends when this is dropped.
struct Entry {
    shared: Arc<Shared>,
    index: usize,
}

impl Entry {
    fn update(&self, change: impl FnOnce(&mut Exchange)) {
        change(&mut self.shared.state().exchanges[self.index]);
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.update(|exchange| exchange.ended = Some(Instant::now()));
    }
}

/// Counts a connection as open until it is dropped.
struct Open<'a>(&'a Shared);

impl<'a> Open<'a> {
    fn count(shared: &'a Shared) -> Self {
        shared.state().open_connections += 1;
        Self(shared)
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.0.state().open_connections -= 1;
    }
}
