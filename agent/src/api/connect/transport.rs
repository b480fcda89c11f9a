//! Connections: TCP, then the proxy if there is one, then TLS.

use std::{
    convert::Infallible,
    future::ready,
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use anyhow::{Result, anyhow};
use bytes::Bytes;
use http_body_util::Full;
use hyper::{
    Request, Response, Uri,
    body::Incoming,
    header::{self, HeaderValue},
    rt::{Read, ReadBufCursor, Write},
};
use hyper_util::{
    client::legacy::{
        Client,
        connect::{
            Connected, Connection, HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use tower::{ServiceExt, service_fn, util::BoxCloneSyncService};

use super::{address::Address, tls::Tls};
use crate::failure::describe;

const USER_AGENT: &str = concat!("nodemuster/", env!("CARGO_PKG_VERSION"));

pub struct Transport {
    pub proxy: Option<Address>,
    pub tls: Tls,
    /// For all the steps of one connection.
    pub timeout: Duration,
}

/// An HTTP client for one server.
#[derive(Clone)]
pub struct Http {
    pool: Client<BoxCloneSyncService<Uri, Stream, anyhow::Error>, Full<Bytes>>,
    /// For a proxy that is sent the requests themselves.
    proxy_login: Option<HeaderValue>,
}

impl Http {
    pub async fn send(&self, request: Request<Bytes>) -> Result<Response<Incoming>> {
        let mut request = request.map(Full::new);
        let headers = request.headers_mut();
        headers.insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
        headers.extend(self.proxy_login.clone().map(|login| (header::PROXY_AUTHORIZATION, login)));
        Ok(self.pool.request(request).await?)
    }
}

impl Transport {
    pub fn to(self, server: &Address) -> Http {
        let forwarder = self.proxy.as_ref().filter(|proxy| forwards(proxy, server));
        let proxy_login = forwarder.and_then(Address::basic_auth);
        let route = Arc::new((self, server.clone()));
        let connector = BoxCloneSyncService::new(service_fn(move |_| {
            let route = route.clone();
            async move {
                let (transport, server) = &*route;
                let opened = tokio::time::timeout(transport.timeout, transport.open(server)).await;
                opened.map_err(|_| anyhow!("no connection within {:?}", transport.timeout))?
            }
        }));
        let mut builder = Client::builder(TokioExecutor::new());
        Http { pool: builder.pool_timer(TokioTimer::new()).build(connector), proxy_login }
    }

    async fn open(&self, server: &Address) -> Result<Stream> {
        let stream = match &self.proxy {
            None => dial(server).await?,
            Some(proxy) => self
                .through(proxy, server)
                .await
                .map_err(|error| anyhow!("the proxy {proxy} failed: {}", describe(&*error)))?,
        };
        self.secure(stream, server).await
    }

    async fn through(&self, proxy: &Address, server: &Address) -> Result<Stream> {
        let stream = self.secure(dial(proxy).await?, proxy).await?;
        if forwards(proxy, server) {
            return Ok(Stream { is_forwarded: true, ..stream });
        }
        let mut stream = Some(stream);
        let opened =
            service_fn(move |_| ready(Ok::<_, Infallible>(stream.take().expect("called once"))));
        if is_socks(proxy) {
            let mut socks = SocksV5::new(proxy.uri.clone(), opened);
            if let Some((user, password)) = proxy.login.clone() {
                socks = socks.with_auth(user, password);
            }
            return Ok(socks.oneshot(server.uri.clone()).await?);
        }
        let mut tunnel = Tunnel::new(proxy.uri.clone(), opened);
        if let Some(login) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(login);
        }
        Ok(tunnel.oneshot(server.uri.clone()).await?)
    }

    /// As in kubectl, an `https` proxy is verified with the cluster's settings.
    async fn secure(&self, stream: Stream, peer: &Address) -> Result<Stream> {
        if !peer.is_https() {
            return Ok(stream);
        }
        let secured = self.tls.secure(TokioIo::new(stream), peer.host()).await?;
        Ok(Stream { io: Box::new(TokioIo::new(secured)), is_forwarded: false })
    }
}

fn is_socks(proxy: &Address) -> bool {
    matches!(proxy.uri.scheme_str(), Some("socks5" | "socks5h"))
}

/// An HTTP proxy forwards plain requests, and tunnels only TLS.
fn forwards(proxy: &Address, server: &Address) -> bool {
    !is_socks(proxy) && !server.is_https()
}

async fn dial(peer: &Address) -> Result<Stream> {
    let uri = format!("http://{}:{}", peer.uri.host().unwrap_or_default(), peer.port());
    let io = HttpConnector::new().oneshot(uri.parse()?).await?;
    Ok(Stream { io: Box::new(io), is_forwarded: false })
}

trait Io: Read + Write + Send + Unpin {}
impl<T: Read + Write + Send + Unpin> Io for T {}

/// One type for every route, so that the binary holds one copy of the HTTP client.
struct Stream {
    io: Box<dyn Io>,
    is_forwarded: bool,
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.is_forwarded)
    }
}

type Polled<T> = Poll<io::Result<T>>;

impl Read for Stream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: ReadBufCursor) -> Polled<()> {
        Pin::new(&mut self.io).poll_read(cx, buffer)
    }
}

impl Write for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Polled<usize> {
        Pin::new(&mut self.io).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled<()> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled<()> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
