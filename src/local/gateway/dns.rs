//! Answers every name with the gateway's address. No question leaves the machine, so none can carry data out.

use anyhow::Result;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, ResourceRecord, TYPE};

use super::ADDRESS;

pub async fn answer(socket: std::net::UdpSocket) -> Result<()> {
    socket.set_nonblocking(true)?;
    let (socket, mut query) = (tokio::net::UdpSocket::from_std(socket)?, [0; 1500]);
    loop {
        if let Ok((length, asker)) = socket.recv_from(&mut query).await
            && let Some(reply) = query.get(..length).and_then(reply_to)
        {
            socket.send_to(&reply, asker).await.ok();
        }
    }
}

fn reply_to(query: &[u8]) -> Option<Vec<u8>> {
    let query = Packet::parse(query).ok().filter(|packet| !packet.has_flags(PacketFlag::RESPONSE))?;
    let (mut reply, question) = (Packet::new_reply(query.id()), query.questions.into_iter().next()?);
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    if question.qtype == QTYPE::TYPE(TYPE::A) {
        reply.answers.push(ResourceRecord::new(
            question.qname.clone(),
            CLASS::IN,
            3600,
            RData::A(ADDRESS.into()),
        ));
    }
    reply.questions.push(question);
    reply.build_bytes_vec_compressed().ok()
}
