//! `baseline`: a config that accepts today's gaps.

use anyhow::Result;

use super::{Outcome, once::Assessment};
use crate::{
    cli::Input,
    sink::{baseline::render, terminal::print},
};

pub async fn run(input: &Input) -> Result<Outcome> {
    let Assessment { config, report, now, .. } = Assessment::take(input).await?;
    let text = render(config, &report, now)?;
    print(|out| out.write_all(text.as_bytes())).map(|()| Outcome::Clean)
}
