//! The kubelet's liveness probe, made often.

use std::time::{Duration, Instant};

use nodemuster_rig::Nodemuster;

/// Asks for `/healthz` ten times a second while `work` runs, and gives the slowest answer too.
pub async fn probed<T>(product: &Nodemuster, work: impl Future<Output = T>) -> (T, f64) {
    let (address, (slowest, seen)) = (product.address, tokio::sync::watch::channel(0.0));
    // A task of its own, or the time that `work` takes to parse an answer would count.
    let probe = tokio::spawn(async move {
        loop {
            let start = Instant::now();
            let answer = nodemuster_rig::http::get(address, "/healthz").await;
            assert_eq!(answer.expect("an answer").status, 200);
            slowest.send_modify(|most| *most = start.elapsed().as_secs_f64().max(*most));
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    });
    let result = work.await;
    assert!(!probe.is_finished(), "a probe failed");
    probe.abort();
    (result, *seen.borrow())
}
