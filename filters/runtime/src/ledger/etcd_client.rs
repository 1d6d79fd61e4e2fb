//! Sends the ledger's requests to etcd. None of them does more when it is repeated.

use std::rc::Rc;

use toolweir_mcp::shown;
use toolweir_settings::Pool;
use toolweir_state::etcd::{self, Request};

use super::interface::LedgerError;
use crate::http::{SendError, Target, field};
use crate::io::Io;

const TIMEOUT_MS: u32 = 5_000;
/// The URL may lead to several members, of which one may be down or have no leader.
const MEMBERS_TRIED: usize = 3;
const FIRST_PAUSE_MS: u64 = 250;
const LONGEST_PAUSE_MS: u64 = 2_000;

#[derive(Clone)]
pub struct Client {
    pub io: Rc<Io>,
    pub pool: Pool,
}

#[derive(Debug, thiserror::Error)]
pub enum EtcdError {
    #[error("answered HTTP {status}: {complaint}")]
    Status { status: u16, complaint: String },
    #[error(transparent)]
    Send(SendError),
}

impl EtcdError {
    /// Whether etcd, or a proxy before it, may have turned the request down for its size.
    pub fn may_be_for_size(&self) -> bool {
        matches!(self, Self::Status { status: 400 | 413 | 429, .. })
    }
}

impl From<EtcdError> for LedgerError {
    fn from(error: EtcdError) -> Self {
        Self::Unavailable(format!("etcd {error}."))
    }
}

impl Client {
    pub async fn post(&self, request: &Request) -> Result<Vec<u8>, EtcdError> {
        let Pool { cluster, authority, timeout_ms, .. } = &self.pool;
        let target = Target { route: None, cluster, authority, timeout_ms: timeout_ms.unwrap_or(TIMEOUT_MS) };
        let path = [self.pool.path.trim_end_matches('/'), request.path].concat();
        let headers = [
            field(":method", "POST"),
            field(":path", &path),
            field(":authority", authority),
            field("content-type", "application/json"),
            // A member that is cut off from its leader then refuses at once, where it would wait.
            field("grpc-metadata-hasleader", "true"),
        ];
        let mut tries = 0;
        loop {
            tries += 1;
            match self.io.call(target, &headers, request.body.as_bytes()).await {
                Ok((200, _, body)) => return Ok(body),
                Ok((503, ..)) | Err(SendError::Unreachable | SendError::BrokeOff) if tries < MEMBERS_TRIED => {}
                Ok((status, _, body)) => {
                    let complaint = shown(&etcd::complaint(&body).unwrap_or_default());
                    return Err(EtcdError::Status { status, complaint });
                }
                Err(error) => return Err(EtcdError::Send(error)),
            }
        }
    }

    /// Repeats a request that has failed, until etcd takes it or the time has come.
    pub async fn retry_until(self, request: Request, until_ms: u64) {
        let mut pause_ms = FIRST_PAUSE_MS;
        while self.io.host.now_ms() < until_ms {
            self.io.sleep(pause_ms).await;
            if self.post(&request).await.is_ok() {
                return;
            }
            pause_ms = LONGEST_PAUSE_MS.min(2 * pause_ms);
        }
    }
}
