//! The demo's voice: headings, prose, and what programs printed.

use anstream::println;
use anstyle::{AnsiColor, Style};
use nodemuster_rig::Nodemuster;

const HEADING: Style = AnsiColor::Cyan.on_default().bold();
const SOURCE: Style = Style::new().bold();

pub fn heading(title: &str) {
    println!(
        "\n{HEADING}── {title} {:─<1$}{HEADING:#}",
        "",
        76_usize.saturating_sub(title.len())
    );
}

pub fn say(text: &str) {
    println!("\n{text}");
}

/// Output, under the command or address that it came from.
pub fn quote(source: &str, output: &str) {
    println!("\n  {SOURCE}{source}{SOURCE:#}");
    for line in output.trim_end().lines() {
        println!("{}", format!("  {line}").trim_end());
    }
}

/// The series of a live scrape whose names start with `prefix`.
pub async fn quote_metrics(source: &Nodemuster, prefix: &str) {
    let scrape = source.metrics().await.text;
    let series: Vec<_> = scrape
        .lines()
        .filter(|line| line.starts_with(prefix))
        .collect();
    quote(
        &format!("GET http://{}/metrics", source.address),
        &series.join("\n"),
    );
}
