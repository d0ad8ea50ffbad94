//! Which addresses are the internet's, and not this machine's or its network's.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use nix::sys::socket::SockaddrStorage;

pub fn is_public(address: IpAddr, attached: &[IpNet]) -> bool {
    let address = address.to_canonical();
    let is_global = match address {
        IpAddr::V4(address) => is_global(address),
        IpAddr::V6(address) => match (carried_in(address), address.segments()) {
            (Some(carried), _) => is_public(carried.into(), attached),
            // Teredo, whose far end cannot be judged.
            (None, [0x2001, 0, ..]) => false,
            (None, [first, ..]) => (0x2000..0x4000).contains(&first),
        },
    };
    is_global && !attached.iter().any(|network| network.contains(&address))
}

fn is_global(address: Ipv4Addr) -> bool {
    // In turn: this network, carriers' and VPNs' shared range, protocols' own, multicast and beyond, Azure's host.
    let is_special = matches!(
        address.octets(),
        [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [224..=255, ..] | [168, 63, 129, 16]
    );
    !(is_special || address.is_loopback() || address.is_private() || address.is_link_local())
}

/// The IPv4 address that a NAT64 or 6to4 address leads to.
fn carried_in(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let ([0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..]) = address.segments() else {
        return None;
    };
    Some((u32::from(high) << 16 | u32::from(low)).into())
}

/// The networks of this machine's interfaces. Their addresses may be public ones, as with IPv6 or on a rented server.
pub fn attached_networks() -> nix::Result<Vec<IpNet>> {
    let ip = |socket: SockaddrStorage| {
        let v4 = socket.as_sockaddr_in().map(|socket| IpAddr::from(socket.ip()));
        v4.or(socket.as_sockaddr_in6().map(|socket| socket.ip().into()))
    };
    let interfaces = nix::ifaddrs::getifaddrs()?;
    Ok(interfaces.filter_map(|one| IpNet::with_netmask(ip(one.address?)?, ip(one.netmask?)?).ok()).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn judge(address: &str) -> bool {
        let attached = ["203.0.113.7/28", "2001:db8:1::5/64"].map(|network| network.parse().unwrap());
        is_public(address.parse().unwrap(), &attached)
    }

    #[test]
    fn only_the_internet_is_public() {
        let public = "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 \
            223.255.255.255 203.0.113.16 2606:4700::1111 2001:db8:2::1 ::ffff:1.1.1.1 64:ff9b::101:101";
        let others = "0.0.0.0 0.1.2.3 127.0.0.1 127.255.0.9 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 \
            169.254.169.254 100.64.0.1 100.100.100.200 192.0.0.192 168.63.129.16 224.0.0.1 255.255.255.255 \
            203.0.113.7 203.0.113.15 :: ::1 ::127.0.0.1 fe80::1 fec0::1 fd00:ec2::254 ff02::1 2001:db8:1::9 \
            ::ffff:127.0.0.1 ::ffff:203.0.113.7 64:ff9b::a00:1 64:ff9b:1::1 2002:c0a8:101:: 2001::1";
        for (addresses, expected) in [(public, true), (others, false)] {
            for address in addresses.split_whitespace() {
                assert_eq!(judge(address), expected, "{address}");
            }
        }
    }

    proptest! {
        #![proptest_config(crate::text::seeded(512))]

        #[test]
        fn no_form_of_an_address_changes_the_answer(address: u32) {
            let (v4, high, low) = (Ipv4Addr::from(address), address >> 16, address & 0xffff);
            for form in [format!("::ffff:{v4}"), format!("64:ff9b::{v4}"), format!("2002:{high:x}:{low:x}::1")] {
                prop_assert_eq!(judge(&form), judge(&v4.to_string()), "{}", form);
            }
        }
    }
}
