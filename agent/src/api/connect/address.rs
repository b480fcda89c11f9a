//! The address of a server, a proxy or an issuer.

use std::{fmt, net::IpAddr};

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::{Uri, header::HeaderValue};
use percent_encoding::percent_decode_str;

use crate::cli::without_userinfo;

#[derive(Clone)]
pub struct Address {
    /// Has a scheme and a host, and no `user:password@`.
    pub uri: Uri,
    pub login: Option<(String, String)>,
}

impl Address {
    /// As in Go, an address without a scheme means `http`.
    pub fn parse(text: &str, schemes: &[&str]) -> Result<Self> {
        let invalid = || {
            let schemes = schemes.join("|");
            anyhow!("{:?} is not of the form {schemes}://HOST[:PORT]", without_userinfo(text))
        };
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let scheme = scheme.to_lowercase();
        let uri: Uri =
            format!("{scheme}://{}", without_userinfo(rest)).parse().map_err(|_| invalid())?;
        // `Uri` reads a port that is no number as no port.
        let port = uri.authority().zip(uri.host()).map(|(all, host)| &all.as_str()[host.len()..]);
        let has_bad_port = port.is_some_and(|port| port.len() > 1) && uri.port().is_none();
        if !schemes.contains(&&*scheme) || uri.host().is_none_or(str::is_empty) || has_bad_port {
            return Err(invalid());
        }
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let userinfo = rest.split('/').next().and_then(|authority| authority.rsplit_once('@'));
        let login = userinfo.map(|(login, _)| login.split_once(':').unwrap_or((login, "")));
        Ok(Self { uri, login: login.map(|(user, password)| (decode(user), decode(password))) })
    }

    pub fn is_https(&self) -> bool {
        self.uri.scheme_str() == Some("https")
    }

    /// Without the brackets of an IPv6 address.
    pub fn host(&self) -> &str {
        self.uri.host().unwrap_or_default().trim_matches(['[', ']'])
    }

    pub fn port(&self) -> u16 {
        self.uri.port_u16().unwrap_or(match self.uri.scheme_str() {
            Some("https") => 443,
            Some("http") => 80,
            _ => 1080,
        })
    }

    pub fn ip(&self) -> Option<IpAddr> {
        self.host().parse().ok().map(|ip: IpAddr| ip.to_canonical())
    }

    pub fn is_loopback(&self) -> bool {
        self.host() == "localhost" || self.ip().is_some_and(|ip| ip.is_loopback())
    }

    pub fn basic_auth(&self) -> Option<HeaderValue> {
        self.login.as_ref().map(|(user, password)| basic_auth(user, password))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.uri.to_string().trim_end_matches('/'))
    }
}

pub fn basic_auth(user: &str, password: &str) -> HeaderValue {
    let login = BASE64_STANDARD.encode(format!("{user}:{password}"));
    let mut header = HeaderValue::try_from(format!("Basic {login}")).expect("base64 is printable");
    header.set_sensitive(true);
    header
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_malformed_address_is_refused_without_its_password() {
        for text in ["", "https://", "https://:443", "ftp://a", "a b", "me:hunter2@a:x", "a:99999"]
        {
            let error = Address::parse(text, &["https", "http"]).err().expect(text).to_string();
            assert!(error.contains("HOST[:PORT]") && !error.contains("hunter2"), "{error}");
        }
    }
}
