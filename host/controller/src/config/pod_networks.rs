//! Which addresses `http: {pods}` may connect to. Whoever can write a pod's status chooses its
//! address.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::Deserialize;

/// The `podNetworks` section. When it is empty, any address that a pod can have is allowed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct PodNetworks(Vec<IpNet>);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a network; write one such as 10.0.0.0/8")]
pub struct InvalidNetwork(String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error("its address {0} is not one that a pod can have")]
    Reserved(IpAddr),
    #[error("its address {0} is a loopback address, which would reach the host itself")]
    Loopback(IpAddr),
    #[error("its address {0} is outside podNetworks in the host's --config")]
    Unlisted(IpAddr),
}

impl PodNetworks {
    /// The address to connect to, if it is allowed.
    ///
    /// Loopback is allowed only by a network inside the loopback range, so `0.0.0.0/0` does not
    /// open it. Link-local addresses, where clouds serve credentials, are never allowed.
    pub fn check(&self, address: IpAddr) -> Result<IpAddr, AddressError> {
        let address = address.to_canonical();
        if is_reserved(address) {
            return Err(AddressError::Reserved(address));
        }

        let mut networks = self.0.iter().filter(|network| network.contains(&address));
        if address.is_loopback() {
            let is_listed = networks.any(|network| network.network().is_loopback());
            return is_listed
                .then_some(address)
                .ok_or(AddressError::Loopback(address));
        }
        let is_listed = self.0.is_empty() || networks.next().is_some();
        is_listed
            .then_some(address)
            .ok_or(AddressError::Unlisted(address))
    }
}

fn is_reserved(address: IpAddr) -> bool {
    let is_link_scoped = match address {
        IpAddr::V4(address) => address.is_link_local() || address.is_broadcast(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    is_link_scoped || address.is_unspecified() || address.is_multicast()
}

impl TryFrom<Vec<String>> for PodNetworks {
    type Error = InvalidNetwork;

    fn try_from(networks: Vec<String>) -> Result<Self, InvalidNetwork> {
        let parse = |text: String| text.parse().map_err(|_| InvalidNetwork(text));
        networks
            .into_iter()
            .map(parse)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(networks: &[&str], address: &str) -> bool {
        let networks = Vec::from_iter(networks.iter().map(ToString::to_string));
        let networks = PodNetworks::try_from(networks).unwrap();
        networks.check(address.parse().unwrap()).is_ok()
    }

    #[test]
    fn only_an_address_that_a_pod_can_have_is_allowed() {
        for networks in [&[][..], &["0.0.0.0/0", "::/0", "169.254.0.0/16"]] {
            assert!(allows(networks, "10.1.2.3") && allows(networks, "fd12::3"));
            for address in [
                "127.0.0.1",
                "127.9.9.9",
                "::1",
                "::ffff:127.0.0.1",
                "0.0.0.0",
                "::",
                "169.254.0.1",
                "::ffff:169.254.0.1",
                "fe80::1",
                "224.0.0.1",
            ] {
                assert!(!allows(networks, address), "{address} with {networks:?}");
            }
        }
    }

    #[test]
    fn a_list_allows_its_networks_and_no_others() {
        let networks = ["10.1.0.0/16", "127.0.0.1/32"];
        assert!(allows(&networks, "10.1.2.3") && allows(&networks, "127.0.0.1"));
        assert!(!allows(&networks, "10.2.0.1") && !allows(&networks, "127.0.0.2"));
    }
}
