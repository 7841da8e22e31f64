//! Decides which IP addresses are public. Enact fetches an untrusted URL only from a public
//! address, to prevent server-side request forgery (SSRF).

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// The IPv4 blocks that contain no internet hosts, each with its prefix length. They are the blocks
/// of IANA's special-purpose registry, and multicast.
const NOT_PUBLIC_V4: [([u8; 4], u32); 14] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];

/// The blocks inside `2000::/3` that are not public, each as its first 32 bits and its prefix
/// length. The addresses in some of these blocks embed an IPv4 address.
const NOT_PUBLIC_V6: [(u32, u32); 4] =
    [(0x2001_0000, 23), (0x2001_0db8, 32), (0x2002_0000, 16), (0x3fff_0000, 20)];

pub(super) fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    !NOT_PUBLIC_V4
        .iter()
        .any(|(block, bits)| is_in_block(address.to_bits(), u32::from_be_bytes(*block), *bits))
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let start = (address.to_bits() >> 96) as u32;
    match address.segments() {
        // This is the NAT64 prefix, through which an IPv6-only network reaches every IPv4 host.
        [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
            is_public_v4(Ipv4Addr::from_bits(address.to_bits() as u32))
        }
        _ => {
            is_in_block(start, 0x2000_0000, 3)
                && !NOT_PUBLIC_V6.iter().any(|(block, bits)| is_in_block(start, *block, *bits))
        }
    }
}

/// Returns whether the first `bits` bits of `address` and `block` are equal.
fn is_in_block(address: u32, block: u32, bits: u32) -> bool {
    (address ^ block).leading_zeros() >= bits
}

#[cfg(test)]
mod tests {
    use super::is_public;

    #[test]
    fn only_an_address_on_the_internet_is_public() {
        let private = "0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 127.9.9.9 \
            169.254.0.7 172.16.0.1 172.31.255.255 192.0.0.8 192.0.2.1 192.88.99.1 192.168.1.1 198.19.0.1 \
            198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 \
            64:ff9b::10.0.0.1 64:ff9b:1::1 100::1 2001::1 2001:db8::1 2002:a00:1:: 3fff::1 fc00::1 fd12::1 \
            fe80::1 fec0::1 ff02::1";
        let public = "1.0.0.0 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 198.20.0.0 \
            223.255.255.255 64:ff9b::11.0.0.0 2001:200::1 2600::1";
        for (addresses, expected) in [(private, false), (public, true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }
}
