//! The tools with which a role judges a live cluster.

use std::rc::Rc;

use jiff::Timestamp;
use nodemuster_core::{Finding, Muster, Report, Subject};
use tokio::time::timeout;

use super::{PATIENCE, shared::Shared};
use crate::{sink::events::Outbox, source::live::Api};

pub struct Judge {
    pub shared: Rc<Shared>,
    pub api: Rc<Api>,
    pub outbox: Rc<Outbox>,
    pub muster: Muster,
}

impl Judge {
    /// The verdicts as they stand. `None` if the view went stale during a lookup.
    pub fn update(&mut self) -> Option<Report> {
        let (view, policy, now) = (&self.shared.view, self.shared.policy(), Timestamp::now());
        view.is_current().then(|| {
            self.muster.update(&mut view.inventory(), &policy, now);
            self.muster.report(&view.inventory(), &policy, now)
        })
    }

    /// Whether the last update still stands.
    pub fn is_up_to_date(&self) -> bool {
        let view = &self.shared.view;
        view.is_current() && !view.inventory().is_touched() && !self.muster.is_due(Timestamp::now())
    }

    /// Takes over whatever gaps earlier processes recorded for these findings. It gives up at the
    /// first failure, and the start times that the objects give then stand.
    pub async fn recall(&mut self, findings: &[&Finding]) {
        let Self { shared, outbox, muster, .. } = self;
        let all = async {
            for finding in findings {
                let name = match &finding.subject {
                    Subject::Helper(pod) => pod.lineage(),
                    subject => subject.name().clone(),
                };
                if let Some(gap) = outbox.recall(finding).await? {
                    muster.recall(&mut shared.view.inventory(), finding.node_name(), &name, gap);
                }
            }
            anyhow::Ok(())
        };
        if let Err(error) = timeout(PATIENCE, all).await.map_err(Into::into).flatten() {
            tracing::warn!(%error, "cannot read earlier Events; start times come from the objects alone");
        }
    }
}
