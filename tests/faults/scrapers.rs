//! Scrapers that are slow, never finish, or come in thousands.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use nodemuster_rig::{Scenario, scenario};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::{sleep, timeout};

use super::bounds::*;
use super::scene::*;
use super::stage::*;
use super::subject::Subject;

const REQUEST: &str = "GET /metrics HTTP/1.1\r\nHost: nodemuster\r\n\r\n";
const UNFINISHED: &[u8] = b"GET /metrics HTTP/1.1\r\nHost: nodemuster\r\nX-Pad: ";

pub fn scenarios(stage: &Stage) -> Vec<Scenario<'_>> {
    vec![scenario(a_bad_scraper_keeps_no_good_one_out(stage))]
}

async fn a_bad_scraper_keeps_no_good_one_out(stage: &Stage) {
    let (mut scene, start) = (stage.scene("scraped").await, Instant::now());
    let _held = scene
        .each(async |subject| {
            let address = subject.product.address;
            nonsense_is_refused(address).await;
            a_request_that_never_finishes_is_dropped(address).await;
            let mob = thousands_of_connections_hold_few_descriptors(subject).await;
            (mob, tokio::join!(glutton(address), glutton(address), glutton(address)))
        })
        .await;

    scene.move_on().await;
    scene.judges(seconds(10), GAPS_LATER).await;
    for subject in &scene.subjects {
        subject.always_showed("sync", start, |look| look.synced);
    }
    scene.end().await;
}

async fn nonsense_is_refused(address: SocketAddr) {
    let endless_header = [UNFINISHED, &[b'x'; 1 << 20]].concat();
    // The start of a TLS handshake, from a scrape config with the wrong scheme.
    let tls = b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03";
    for request in [&endless_header[..], tls] {
        let mut stream = TcpStream::connect(address).await.unwrap();
        let _ = stream.write_all(request).await;
        let answer = is_closed(&mut stream, AT_ONCE).await;
        assert!(answer.is_empty() || answer.starts_with("HTTP/1.1 4"), "{answer}");
    }
}

async fn a_request_that_never_finishes_is_dropped(address: SocketAddr) {
    let connect = async || TcpStream::connect(address).await.unwrap();
    let (mut mute, mut dripping) = (connect().await, connect().await);
    let (mut reader, mut writer) = dripping.split();
    let drip = async {
        writer.write_all(UNFINISHED).await.unwrap();
        loop {
            let _ = writer.write_all(b"x").await;
            sleep(Duration::from_millis(500)).await;
        }
    };
    tokio::select! {
        _ = drip => {}
        _ = is_closed(&mut reader, SCRAPER_DEADLINE) => {}
    }
    is_closed(&mut mute, SCRAPER_DEADLINE).await;
}

async fn thousands_of_connections_hold_few_descriptors(subject: &Subject) -> Vec<TcpStream> {
    let allowed =
        open_files(subject).await + SCRAPER_CONNECTIONS + api_connections(subject.account.role);
    let mut held = Vec::new();
    for _ in 0..100 {
        for _ in 0..20 {
            let mut stream = TcpStream::connect(subject.product.address).await.unwrap();
            let _ = stream.write_all(UNFINISHED).await;
            held.push(stream);
        }
        let now = open_files(subject).await;
        assert!(now <= allowed, "{}: {now} open files", subject.name);
    }
    held
}

/// Asks for more than the kernel's buffers hold, and reads none of it.
async fn glutton(address: SocketAddr) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(1024).unwrap();
    let mut stream = socket.connect(address).await.unwrap();
    let _ = timeout(seconds(5), stream.write_all(REQUEST.repeat(2000).as_bytes())).await;
    stream
}

/// Reads until the other side closes, which it must do within `stated`.
async fn is_closed(stream: &mut (impl AsyncReadExt + Unpin), stated: Duration) -> String {
    let mut answer = Vec::new();
    // A reset is a close too.
    let _ = timeout(stated + SLACK, stream.read_to_end(&mut answer))
        .await
        .expect("the connection is closed");
    String::from_utf8_lossy(&answer).into_owned()
}

async fn open_files(subject: &Subject) -> usize {
    subject.product.metrics().await.one("process_open_fds", &[]).unwrap().value as usize
}
