//! The storage drivers that a kubelet has registered.

/// A CSINode, which has its node's name.
#[derive(Clone, Debug, PartialEq)]
pub struct CsiNode {
    pub name: String,
    pub drivers: Vec<String>,
}
