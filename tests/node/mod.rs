//! The image and the chart on a real kubelet and containerd.

mod chain;
mod image;
mod machine;
mod sandbox;
