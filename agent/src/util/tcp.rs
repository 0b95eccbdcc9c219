//! Whether a port accepts connections.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use tokio::net::TcpStream;

/// Succeeds only if the other side has accepted a connection, also if it then reset it.
pub async fn knock(address: SocketAddr) -> io::Result<()> {
    // Tokio calls a connection made once its socket wakes with no error, and "no route to host" may come just after.
    let confirm = |stream: TcpStream| match stream.peer_addr() {
        Ok(_) => Ok(()),
        Err(error) => Err(stream.take_error()?.unwrap_or(error)),
    };
    match TcpStream::connect(address).await.and_then(confirm) {
        Err(error) if error.kind() == ErrorKind::ConnectionReset => Ok(()),
        outcome => outcome,
    }
}
