//! Follows the gaps on nodes from one report to the next, and tells when each opens and closes.

use std::{collections::BTreeMap, time::Duration};

use nodemuster_core::{Finding, Name, Readiness, Report, State, advice};
use tokio::time::Instant;

use super::{Notice, Outbox};

/// A DaemonSet that is deleted and made again has not recovered in between.
const UNWANTED_FOR: Duration = Duration::from_secs(15);
/// About as many as the rate limit can keep alive.
const MOST_GAPS: usize = 1000;

#[derive(Default)]
pub struct Chronicle {
    /// By node and daemon. A gap stays here while its pair settles or its node is lost: neither is
    /// a recovery.
    told: BTreeMap<(String, Name), Told>,
}

struct Told {
    gap: Finding,
    unwanted_since: Option<Instant>,
}

impl Chronicle {
    /// Posts the recoveries, and gives the Warnings that should stand, on the nodes that are `ours`.
    pub fn update(
        &mut self,
        report: &Report,
        ours: impl Fn(&str) -> bool,
        outbox: &Outbox,
    ) -> Vec<Notice> {
        self.told.retain(|(node, daemon), told| {
            let same_node = |now: &&std::sync::Arc<nodemuster_core::NodeReport>| {
                told.gap.node.as_ref().is_some_and(|then| then.uid == now.node.uid)
            };
            let Some(current) = report.nodes.get(node).filter(same_node) else { return false };
            if !ours(node) {
                outbox.release(&told.gap);
                return false;
            }
            let finding = current.finding(daemon);
            let is_unwanted = finding.is_none() && current.node.readiness != Readiness::Lost;
            told.unwanted_since =
                is_unwanted.then(|| told.unwanted_since.unwrap_or_else(Instant::now));
            let how = match finding.map(|finding| finding.state) {
                Some(State::Ready) => "is ready",
                Some(State::Ignored) => "now has an ignore rule that accepts its gap",
                None if told
                    .unwanted_since
                    .is_some_and(|since| since.elapsed() >= UNWANTED_FOR) =>
                {
                    "is no longer wanted"
                }
                _ => return true,
            };
            tracing::info!(node, %daemon, how, "gap closed");
            Notice::of_recovery(&told.gap, how).into_iter().for_each(|notice| outbox.post(notice));
            false
        });

        let mut warnings = vec![];
        let nodes = report.nodes.iter().filter(|(node, _)| ours(node));
        for (node, gap) in
            nodes.flat_map(|(node, report)| report.findings.iter().map(move |f| (node, f)))
        {
            if !gap.is_gap() {
                continue;
            }
            let pair = (node.clone(), gap.name().clone());
            let before = self
                .told
                .get(&pair)
                .map(|told| (told.gap.state, told.gap.reason(), told.gap.since()));
            if before.is_none() && self.told.len() >= MOST_GAPS {
                continue;
            }
            if before != Some((gap.state, gap.reason(), gap.since())) {
                let why = advice::message(gap);
                tracing::warn!(node, daemon = %gap.name(), state = %gap.state, why, "gap open");
            }
            let earlier = self.told.insert(pair, Told { gap: gap.clone(), unwanted_since: None });
            let overtaken = match earlier {
                Some(earlier) if earlier.gap.state == gap.state => None,
                Some(earlier) => Notice::of_gap(&earlier.gap),
                // A recovery that is still waiting its turn would now be false.
                None => Notice::of_recovery(gap, ""),
            };
            overtaken.inspect(|notice| outbox.withdraw(&notice.key));
            warnings.extend(Notice::of_gap(gap));
        }
        warnings
    }

    /// When a recovery will be due though nothing changes.
    pub fn next_due(&self) -> Option<Instant> {
        self.told
            .values()
            .filter_map(|told| told.unwanted_since)
            .min()
            .map(|since| since + UNWANTED_FOR)
    }
}
