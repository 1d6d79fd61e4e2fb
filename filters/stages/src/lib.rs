//! What happens to a request between its checks and its backend.
