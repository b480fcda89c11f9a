//! Which proxy the environment asks for, by the rules of Go's `httpproxy`.

use std::{env, net::IpAddr};

use anyhow::{Context, Result};
use ipnet::IpNet;

use super::address::Address;

pub fn parse(url: &str) -> Result<Address> {
    Address::parse(url, &["http", "https", "socks5", "socks5h"])
}

pub fn from_environment(server: &Address) -> Result<Option<Address>> {
    choose(server, |name| env::var(name).ok())
}

fn choose(server: &Address, lookup: impl Fn(&str) -> Option<String>) -> Result<Option<Address>> {
    let variable = |name: &str| {
        let set = |name: &str| lookup(name).filter(|value| !value.is_empty());
        set(name).or_else(|| set(&name.to_lowercase()))
    };
    let exceptions = variable("NO_PROXY").unwrap_or_default().to_lowercase();
    if server.is_loopback() || exceptions.split(',').any(|entry| covers(entry.trim(), server)) {
        return Ok(None);
    }
    let name = if server.is_https() { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    variable(name).map(|url| parse(&url).context(name)).transpose()
}

/// Whether an entry of `NO_PROXY` covers the server. One that makes no sense covers nothing.
fn covers(entry: &str, server: &Address) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return server.ip().is_some_and(|ip| network.contains(&ip));
    }
    let host = match entry.rsplit_once(':') {
        Some((host, port)) if entry.parse::<IpAddr>().is_err() => {
            if !port.is_empty() && port.parse() != Ok(server.port()) {
                return false;
            }
            host.trim_matches(['[', ']'])
        }
        _ => entry,
    };
    if let Some(ip) = server.ip() {
        return host.parse() == Ok(ip);
    }
    let name = server.host().to_lowercase();
    match host.strip_prefix("*.").or(host.strip_prefix('.')) {
        Some(domain) => name.ends_with(&format!(".{domain}")),
        None => !host.is_empty() && (name == host || name.ends_with(&format!(".{host}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, variables: &[(&str, &str)]) -> Option<String> {
        let lookup = |name: &str| Some(variables.iter().find(|set| set.0 == name)?.1.to_owned());
        choose(&parse(server).unwrap(), lookup).unwrap().map(|proxy| proxy.to_string())
    }

    #[test]
    fn no_proxy_covers_what_it_covers_in_go() {
        let cases = [
            // why, NO_PROXY, server, direct
            ("a trailing comma", "other.test,", "api.corp.test", false),
            ("the same, after a match", "corp.test,", "api.corp.test", true),
            ("a star in a list", "other.test, *", "192.0.2.1", true),
            ("a domain covers itself", "CORP.test", "Corp.test", true),
            ("but not with a dot before it", ".corp.test", "corp.test", false),
            ("a wildcard", "*.corp.test", "api.corp.test", true),
            ("only whole labels", "corp.test", "megacorp.test", false),
            ("the same port", "corp.test:443", "corp.test", true),
            ("another port", "corp.test:443", "corp.test:6443", false),
            ("a network", "192.0.2.9/24", "192.0.2.1:6443", true),
            ("another network", "198.51.100.0/24", "192.0.2.1", false),
            ("an address is no domain", "2.1", "192.0.2.1", false),
            ("IPv6", "2001:db8::1", "[2001:db8:0::1]:6443", true),
            ("IPv6 with a port", "[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
            ("nonsense", "http://,:,/,<local>", "corp.test.", false),
            ("loopback", "", "127.0.0.2", true),
            ("loopback by name", "", "localhost:6443", true),
        ];
        for (why, no_proxy, server, direct) in cases {
            let variables = [("HTTPS_PROXY", "proxy.test"), ("no_proxy", no_proxy)];
            assert_eq!(chosen(&format!("https://{server}"), &variables).is_none(), direct, "{why}");
        }
    }

    #[test]
    fn each_scheme_has_its_own_variable_and_upper_case_wins() {
        let variables = [("HTTPS_PROXY", "a:1"), ("https_proxy", "b:2"), ("ALL_PROXY", "c:3")];
        assert_eq!(chosen("https://corp.test", &variables).as_deref(), Some("http://a:1"));
        assert_eq!(chosen("http://corp.test", &variables), None);
    }
}
