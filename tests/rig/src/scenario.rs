//! Scenarios that share one control plane, side by side, since they mostly wait.

use std::any::type_name_of_val;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, join_all};

/// It resolves to its function's name if it fails.
pub type Scenario<'a> = LocalBoxFuture<'a, Option<&'static str>>;

pub fn scenario<'a>(steps: impl Future<Output = ()> + 'a) -> Scenario<'a> {
    let name = type_name_of_val(&steps).trim_end_matches("::{{closure}}");
    let outcome = AssertUnwindSafe(steps).catch_unwind();
    outcome.map(move |outcome| outcome.is_err().then_some(name)).boxed_local()
}

/// Plays all of them to their end, so that one failure hides no other.
pub async fn together<'a>(scenarios: impl IntoIterator<Item = Scenario<'a>>) {
    let failed: Vec<_> = join_all(scenarios).await.into_iter().flatten().collect();
    assert!(failed.is_empty(), "these scenarios failed: {failed:#?}");
}
