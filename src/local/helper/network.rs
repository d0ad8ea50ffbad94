//! Gives a command a network namespace whose only way out is the gateway.
//!
//! Every IPv4 address is local in there, and the gateway listens on the web's ports and the registries'. So it gets
//! the connections of programs that ignore the proxy's variables too.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use nix::libc;
use nix::sched::{CloneFlags, unshare};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

use crate::local::gateway::{ADDRESS, Gateway, Rules, Sockets};

const LOOPBACK: u32 = 1;

/// Moves this thread, and the processes that it starts, into the namespace. The gateway's thread stays outside.
pub fn isolate(rules: Rules) -> Result<Arc<Gateway>> {
    let ports = rules.ports();
    let (gateway, handover) = Gateway::start(rules)?;
    enter()?;
    let listeners = ports.into_iter().map(|port| TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)));
    let sockets = Sockets { tcp: listeners.collect::<Result<_, _>>()?, dns: UdpSocket::bind((ADDRESS, 53))? };
    handover.send(sockets).ok().context("the gateway has stopped")?;
    Ok(gateway)
}

pub fn enter() -> Result<()> {
    unshare(CloneFlags::CLONE_NEWNET).context("cannot make a network namespace")?;
    let [index, up] = [LOOPBACK, libc::IFF_UP as u32].map(u32::to_ne_bytes);
    let ipv4 = libc::AF_INET as u8;
    let attribute =
        |kind: u16, value: [u8; 4]| [&8u16.to_ne_bytes()[..], &kind.to_ne_bytes(), &value].concat();
    // `ip link set lo up`
    configure(libc::RTM_NEWLINK, &[&[0; 4], &index, &up, &up])?;
    // `ip address add ADDRESS dev lo`: with no address but loopback's, some look-ups are not even tried.
    configure(
        libc::RTM_NEWADDR,
        &[&[ipv4, 32, 0, 0], &index, &attribute(libc::IFA_LOCAL, ADDRESS.octets())],
    )?;
    // `ip route add local default dev lo`
    let route =
        [ipv4, 0, 0, 0, libc::RT_TABLE_LOCAL, libc::RTPROT_BOOT, libc::RT_SCOPE_HOST, libc::RTN_LOCAL];
    configure(libc::RTM_NEWROUTE, &[&route, &[0; 4], &attribute(libc::RTA_OIF, index)])
}

/// One request of rtnetlink(7). The `ip` program may not be installed.
fn configure(kind: u16, parts: &[&[u8]]) -> Result<()> {
    const HEADER_BYTES: usize = 16;
    let body = parts.concat();
    let length = u32::try_from(HEADER_BYTES + body.len())?;
    let flags = u16::try_from(libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE)?;
    let request =
        [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], &body].concat();
    let socket =
        rustix::net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
    rustix::net::send(&socket, &request, SendFlags::empty())?;
    let mut answer = [0; HEADER_BYTES + 4];
    rustix::net::recv(&socket, &mut answer, RecvFlags::empty())?;
    let [.., a, b, c, d] = answer;
    let code = -i32::from_ne_bytes([a, b, c, d]);
    ensure!(code == 0, "cannot set up a network namespace: {}", std::io::Error::from_raw_os_error(code));
    Ok(())
}
