//! Chooses the proxy for the API server by kubectl's rules, which are those of Go's `httpproxy`.
//!
//! kube's own choice differs: it proxies loopback, lets `NO_PROXY` override `proxy-url`, takes
//! `example.com` to exclude no subdomain, and needs a scheme and a port in the proxy's address.

use std::{env, net::IpAddr};

use anyhow::Context as _;
use http::Uri;
use ipnet::IpNet;

const NO_PROXY: [&str; 2] = ["NO_PROXY", "no_proxy"];

/// The proxy for `server`. `configured` is the kubeconfig's `proxy-url`.
pub fn choose(
    server: &Uri,
    configured: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> anyhow::Result<Option<Uri>> {
    // An address may hold a password, so errors do not quote it.
    if let Some(address) = configured.filter(|address| !address.is_empty()) {
        let proxy = parse(address).context("the kubeconfig's proxy-url is not a proxy's URL")?;
        return Ok(Some(proxy));
    }

    let first_set = |names: [&str; 2]| {
        let mut values = names.into_iter().filter_map(&variable);
        values.find(|value| !value.is_empty())
    };
    let (names, default_port) = match server.scheme_str() {
        Some("http") => (["HTTP_PROXY", "http_proxy"], 80),
        _ => (["HTTPS_PROXY", "https_proxy"], 443),
    };
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let port = server.port_u16().unwrap_or(default_port);
    let no_proxy = first_set(NO_PROXY).unwrap_or_default();

    let Some(address) = first_set(names).filter(|_| !is_direct(host, port, &no_proxy)) else {
        return Ok(None);
    };
    let proxy = parse(&address).with_context(|| {
        let name = names[0];
        format!("{name} is not a proxy's URL; write one such as http://proxy:3128")
    })?;
    Ok(Some(proxy))
}

/// Removes from `NO_PROXY` what Go ignores and kube fails on, such as a trailing comma.
///
/// # Safety
///
/// The process must have one thread, as this changes the environment.
#[expect(unsafe_code, reason = "kube reads NO_PROXY from the environment alone")]
pub unsafe fn drop_invalid_no_proxy_entries() {
    for name in NO_PROXY {
        let Ok(list) = env::var(name) else { continue };
        let valid: Vec<&str> = list.split(',').filter(|it| is_valid(it.trim())).collect();
        // SAFETY: the caller has no other thread.
        unsafe { env::set_var(name, valid.join(",")) };
    }
}

fn is_valid(entry: &str) -> bool {
    entry.parse::<IpNet>().is_ok()
        || entry.parse::<IpAddr>().is_ok()
        || entry == "*"
        || entry.parse::<Uri>().is_ok_and(|uri| uri.host().is_some())
}

/// The address with its scheme and port filled in.
fn parse(address: &str) -> Option<Uri> {
    let (scheme, rest) = address.split_once("://").unwrap_or(("http", address));
    let default_port = match scheme {
        "http" => 80,
        "https" => 443,
        "socks5" | "socks5h" => 1080,
        _ => return None,
    };

    let uri: Uri = format!("{scheme}://{rest}").parse().ok()?;
    if uri.port().is_some() {
        return Some(uri);
    }
    let authority = uri.authority()?;
    format!("{scheme}://{authority}:{default_port}")
        .parse()
        .ok()
}

fn is_direct(host: &str, port: u16, no_proxy: &str) -> bool {
    let (host, no_proxy) = (host.to_lowercase(), no_proxy.to_lowercase());
    let is_loopback = host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    let mut entries = no_proxy.split(',').map(str::trim);
    is_loopback || host == "localhost" || entries.any(|entry| matches(entry, &host, port))
}

/// Whether one entry of `NO_PROXY` covers the server.
fn matches(entry: &str, host: &str, port: u16) -> bool {
    let ip = host.parse::<IpAddr>().ok();
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return ip.is_some_and(|ip| network.contains(&ip));
    }

    // The colons of a bare IPv6 address start no port.
    let with_port = entry.rsplit_once(':');
    let name = match with_port.filter(|_| entry.parse::<IpAddr>().is_err()) {
        Some((name, its_port)) if its_port.parse() == Ok(port) => name.trim_matches(['[', ']']),
        Some(_) => return false,
        None => entry,
    };
    if ip.is_some() {
        return name.parse().ok() == ip;
    }
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(domain) => host.ends_with(&format!(".{domain}")),
        None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROXY: &str = "http://proxy:3128/";

    fn chosen(server: &str, configured: Option<&str>, set: &[(&str, &str)]) -> Option<String> {
        let variable = |name: &str| Some(set.iter().find(|(it, _)| *it == name)?.1.to_owned());
        let proxy = choose(&server.parse().unwrap(), configured, variable).unwrap();
        proxy.map(|proxy| proxy.to_string())
    }

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (server, no_proxy, is_direct) in [
            ("api.corp.test", "", false),
            ("api.corp.test", "corp.test", true),
            ("api.corp.test", "orp.test", false),
            ("api.corp.test", " a.test , .CORP.test,", true),
            ("api.corp.test", "*.corp.test", true),
            ("corp.test", ".corp.test", false),
            ("api.corp.test", "a.test,*", true),
            ("api.corp.test", "corp.test:443", true),
            ("api.corp.test:6443", "corp.test:443", false),
            ("10.1.2.3:6443", "10.0.0.0/8", true),
            ("10.1.2.3:6443", "10.1.2.3:6443", true),
            ("10.1.2.3:6443", "2.3,10.2.0.0/16", false),
            ("[fd00::1]:6443", "fd00::1", true),
            ("[fd00::1]:6443", "[fd00::1]:6443", true),
            ("[fd00::1]:6443", "fd00::2", false),
            ("127.0.0.1:6443", "", true),
            ("localhost:6443", "", true),
        ] {
            let set = [("https_proxy", PROXY), ("NO_PROXY", no_proxy)];
            let proxy = chosen(&format!("https://{server}"), None, &set);
            assert_eq!(proxy.is_none(), is_direct, "{server} with {no_proxy:?}");
        }
    }

    #[test]
    fn proxy_url_beats_the_environment() {
        let set = [("HTTPS_PROXY", PROXY), ("NO_PROXY", "*")];
        let proxy = chosen("https://127.0.0.1", Some("socks5://jump"), &set);
        assert_eq!(proxy.as_deref(), Some("socks5://jump:1080/"));
    }

    #[test]
    fn the_servers_scheme_picks_the_variable() {
        assert_eq!(chosen("http://api", None, &[("HTTPS_PROXY", PROXY)]), None);
        let proxy = chosen("http://api", None, &[("HTTP_PROXY", "proxy:3128")]);
        assert_eq!(proxy.as_deref(), Some(PROXY));
    }

    #[test]
    fn a_bad_address_is_named_but_not_quoted() {
        let variable = |name: &str| (name == "HTTPS_PROXY").then(|| "ftp://a:secret@b".into());
        let error = choose(&Uri::from_static("https://api"), None, variable).unwrap_err();
        let message = format!("{error:#}");
        assert!(message.starts_with("HTTPS_PROXY") && !message.contains("secret"));
    }
}
