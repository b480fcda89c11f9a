//! Bringing one Event on the API server in line with its notice.

use std::{rc::Rc, time::Duration};

use hyper::{Method, StatusCode};
use jiff::Timestamp;
use nodemuster_core::{Recalled, words::clip};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Key, Notice};
use crate::source::live::{Api, ApiError};

pub struct Store {
    pub api: Rc<Api>,
    pub component: &'static str,
    pub instance: String,
    /// How often a lasting Event is renewed.
    pub refresh: Duration,
}

/// An Event's annotations. Later releases must go on reading these.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
struct Record {
    #[serde(rename = "nodemuster/topic")]
    topic: Option<String>,
    /// `open` or `closed`.
    #[serde(rename = "nodemuster/gap")]
    gap: Option<String>,
    #[serde(rename = "nodemuster/since")]
    since: Option<String>,
    #[serde(rename = "nodemuster/reason")]
    reason: Option<String>,
    #[serde(rename = "nodemuster/has-run")]
    has_run: Option<String>,
}

impl Record {
    fn of(notice: &Notice, is_open: bool) -> Self {
        Self {
            topic: Some(notice.topic.clone()),
            gap: Some(if is_open { "open" } else { "closed" }.to_owned()),
            since: notice.since.map(|since| since.to_string()),
            reason: notice.gap.map(|gap| gap.reason.to_string()),
            has_run: notice.gap.map(|gap| gap.has_run.to_string()),
        }
    }

    fn is_open(&self) -> bool {
        self.gap.as_deref() == Some("open")
    }

    fn open_gap(&self) -> Option<Recalled> {
        let (since, reason) =
            (self.since.as_ref()?.parse().ok()?, self.reason.as_ref()?.parse().ok()?);
        self.is_open().then(|| Recalled {
            since,
            reason,
            has_run: self.has_run.as_deref() == Some("true"),
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    metadata: Metadata,
    event_time: Option<Timestamp>,
    series: Option<Series>,
}

#[derive(Deserialize)]
struct Metadata {
    uid: Option<String>,
    #[serde(default)]
    annotations: Record,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Series {
    count: i32,
    last_observed_time: Timestamp,
}

impl Store {
    /// The open gap that an Event records, if it exists and does.
    pub async fn recall(&self, key: &Key) -> Result<Option<Recalled>, ApiError> {
        Ok(self.get(key).await?.and_then(|stored| stored.metadata.annotations.open_gap()))
    }

    /// Says whether anything had to be written. `seen` is when the notice came to be true.
    pub async fn write(
        &self,
        notice: &Notice,
        is_open: bool,
        seen: Timestamp,
    ) -> Result<bool, ApiError> {
        let record = Record::of(notice, is_open);
        let Some(stored) = self.get(&notice.key).await? else {
            return self.create(notice, &record, seen).await;
        };
        let old = &stored.metadata.annotations;
        if old.topic != record.topic {
            let only_this_one = json!({"preconditions": {"uid": stored.metadata.uid}});
            match self.api.write(Method::DELETE, &path(&notice.key), &only_this_one).await {
                Err(error) if !is_lost_race(&error) => return Err(error),
                _ => return self.create(notice, &record, seen).await,
            }
        }
        let now = Timestamp::now();
        let last =
            stored.series.as_ref().map(|series| series.last_observed_time).or(stored.event_time);
        let is_old =
            last.is_none_or(|last| now.duration_since(last).unsigned_abs() >= self.refresh / 2);
        let is_repeat = old.since != record.since || (is_open && (is_old || !old.is_open()));
        if !is_repeat && *old == record {
            return Ok(false);
        }
        let mut patch = json!({"metadata": {"annotations": record}});
        if is_repeat {
            let count = stored.series.map_or(2, |series| series.count.saturating_add(1));
            patch["series"] = json!({"count": count, "lastObservedTime": micro_time(if is_open { now } else { seen })});
        }
        self.api.write(Method::PATCH, &path(&notice.key), &patch).await.map(|()| true)
    }

    /// Marks an Event's gap as over, so that no later process takes it up.
    pub async fn close(&self, key: &Key) -> Result<bool, ApiError> {
        let patch = json!({"metadata": {"annotations": {"nodemuster/gap": "closed"}}});
        unless_lost_race(self.api.write(Method::PATCH, &path(key), &patch).await)
    }

    pub async fn delete(&self, key: &Key) -> Result<bool, ApiError> {
        unless_lost_race(self.api.write(Method::DELETE, &path(key), &json!({})).await)
    }

    async fn get(&self, key: &Key) -> Result<Option<Stored>, ApiError> {
        let body = self.api.find(&path(key), "application/json").await?;
        Ok(body.map(|body| serde_json::from_slice(&body)).transpose()?)
    }

    async fn create(
        &self,
        notice: &Notice,
        record: &Record,
        seen: Timestamp,
    ) -> Result<bool, ApiError> {
        let Key(name) = &notice.key;
        let mut annotations = json!(record);
        annotations
            .as_object_mut()
            .into_iter()
            .for_each(|all| all.retain(|_, value| !value.is_null()));
        let event: Value = json!({
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"namespace": name.namespace(), "name": name.name(), "annotations": annotations},
            "eventTime": micro_time(seen),
            "type": if notice.is_warning { "Warning" } else { "Normal" },
            "reason": notice.reason,
            "action": "Muster",
            "note": notice.note,
            "regarding": notice.regarding,
            "related": notice.related,
            "reportingController": format!("nodemuster/{}", self.component),
            "reportingInstance": clip(&self.instance, 128),
        });
        match self.api.write(Method::POST, &collection(&notice.key), &event).await {
            // Another copy has just written it.
            Err(error) if error.is(StatusCode::CONFLICT) => Ok(false),
            result => result.map(|()| true),
        }
    }
}

/// The Event has expired, or another copy got there first.
fn is_lost_race(error: &ApiError) -> bool {
    error.is(StatusCode::NOT_FOUND) || error.is(StatusCode::CONFLICT)
}

fn unless_lost_race(result: Result<(), ApiError>) -> Result<bool, ApiError> {
    match result {
        Err(error) if is_lost_race(&error) => Ok(false),
        result => result.map(|()| true),
    }
}

fn collection(Key(name): &Key) -> String {
    format!("/apis/events.k8s.io/v1/namespaces/{}/events", name.namespace())
}

fn path(key: &Key) -> String {
    format!("{}/{}", collection(key), key.0.name())
}

/// The API takes exactly six fractional digits.
fn micro_time(time: Timestamp) -> String {
    format!("{time:.6}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_annotations_of_the_first_release_are_read() {
        let mut annotations = json!({
            "nodemuster/topic": "0123456789abcdef",
            "nodemuster/gap": "open",
            "nodemuster/since": "2026-06-01T09:30:00Z",
            "nodemuster/reason": "UntoleratedTaint",
            "nodemuster/has-run": "true",
        });
        let gap = Record::deserialize(&annotations).unwrap().open_gap().unwrap();
        assert_eq!(
            format!("{} {} {}", gap.since, gap.reason, gap.has_run),
            "2026-06-01T09:30:00Z UntoleratedTaint true"
        );
        annotations["nodemuster/gap"] = "closed".into();
        assert!(Record::deserialize(&annotations).unwrap().open_gap().is_none());
    }
}
