//! Plain HTTP, one connection for each request.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub body: String,
}

pub async fn get(address: SocketAddr, path: &str) -> Result<Response> {
    send(address, Request::get(path).body(String::new())?).await
}

pub async fn send(address: SocketAddr, mut request: Request<String>) -> Result<Response> {
    let description = format!("{} http://{address}{}", request.method(), request.uri());
    request.headers_mut().insert("host", address.to_string().parse()?);
    let exchange = async {
        let stream = TokioIo::new(TcpStream::connect(address).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        tokio::spawn(connection);
        let response = sender.send_request(request.map(Full::<Bytes>::from)).await?;
        let status = response.status().as_u16();
        let body = String::from_utf8(response.collect().await?.to_bytes().into())?;
        anyhow::Ok(Response { status, body })
    };
    let answer = tokio::time::timeout(Duration::from_secs(60), exchange).await;
    answer.unwrap_or_else(|late| Err(late.into())).context(description)
}
