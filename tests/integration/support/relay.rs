//! Stands between the product and a server on loopback, counts the bytes, and can break off as a bad line does.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

pub struct Relay {
    pub port: u16,
    /// How many more bytes may pass, in either direction.
    allowance: Arc<AtomicI64>,
}

impl Relay {
    pub fn to(server: u16) -> Self {
        let (listener, allowance) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicI64::new(i64::MAX)));
        let (port, shared) = (listener.local_addr().unwrap().port(), Arc::clone(&allowance));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", server)) else { continue };
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (from, to, allowance) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), Arc::clone(&shared));
                    std::thread::spawn(move || pass(from, to, &allowance));
                }
            }
        });
        Self { port, allowance }
    }

    pub fn allow(&self, bytes: usize) {
        self.allowance.store(bytes.try_into().unwrap_or(i64::MAX), Ordering::Relaxed);
    }
}

fn pass(mut from: TcpStream, mut to: TcpStream, allowance: &AtomicI64) {
    let (mut buffer, _) = (vec![0; 32 << 10], to.set_nodelay(true));
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if allowance.fetch_sub(length as i64, Ordering::Relaxed) < length as i64
            || to.write_all(&buffer[..length]).is_err()
        {
            break;
        }
    }
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}
