//! Every kind that is read.

use super::descriptor::Descriptor;

/// In the order of listing. Pods follow whatever they belong to, which has then had time to
/// get them, and CSINodes follow the pods that register there.
static KINDS: &[&Descriptor] = &[
    &super::node::KIND,
    &super::namespace::KIND,
    &super::daemonset::KIND,
    &super::deployment::KIND,
    &super::csi_driver::KIND,
    &super::pod::KIND,
    &super::csi_node::KIND,
    &super::revision::KIND,
    &super::event::KIND,
    &super::job::KIND,
    &super::replication_controller::KIND,
];

pub fn find(kind: &str, api_version: Option<&str>) -> Option<&'static Descriptor> {
    KINDS.iter().copied().find(|known| known.is(kind, api_version))
}

/// The kinds that are listed across the whole cluster.
pub fn listed() -> impl Iterator<Item = &'static Descriptor> {
    KINDS.iter().copied().filter(|kind| kind.stored().is_some())
}
