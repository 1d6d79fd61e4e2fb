//! The proxy's callbacks as calls of a [`Filter`].

use std::error::Error;

use base64::prelude::{BASE64_STANDARD, Engine};
use send_wrapper::SendWrapper;
use toolweir_host_test::native::{Hostcalls, NativeFilter};
use toolweir_host_test::proxy::Callback;
use toolweir_pipeline::{Filter, Host, LogLevel, Service, Side, Verdict};
use toolweir_settings::Settings;

use super::hostcalls::NativeHost;

pub(super) struct Instance<S> {
    host: NativeHost,
    /// A filter may not leave its thread, and no test moves its proxy to another.
    filter: Option<SendWrapper<Filter<S>>>,
}

impl<S: Service> Instance<S> {
    pub fn new(hostcalls: Hostcalls) -> Self {
        Self { host: NativeHost(hostcalls), filter: None }
    }

    fn start(&self) -> Result<Filter<S>, Box<dyn Error>> {
        let mut settings: Settings = serde_json::from_slice(&self.host.configuration())?;
        let catalogue = settings.catalogue.take().map(|text| BASE64_STANDARD.decode(text)).transpose()?;
        let catalogue = catalogue.map(Into::into);
        Ok(Filter::start(Box::new(self.host.clone()), settings, catalogue)?)
    }

    fn configure(&mut self) -> bool {
        match self.start() {
            Ok(filter) => self.filter = Some(SendWrapper::new(filter)),
            Err(cause) => self.host.log(LogLevel::Error, &format!("toolweir cannot start: {cause}")),
        }
        self.filter.is_some()
    }
}

impl<S: Service> NativeFilter for Instance<S> {
    fn call(&mut self, callback: Callback, id: u32, args: &[u32]) -> Option<u32> {
        if callback == Callback::Configure {
            return Some(self.configure().into());
        }
        let filter = self.filter.as_mut()?;
        let ended = || args[1] != 0;
        let verdict = match callback {
            Callback::RequestHeaders => filter.on_request_headers(id, ended()),
            Callback::RequestBody => filter.on_body(id, Side::Request, args[0] as usize, ended()),
            Callback::RequestTrailers => filter.on_trailers(id, Side::Request),
            Callback::ResponseHeaders => filter.on_response_headers(id, ended()),
            Callback::ResponseBody => filter.on_body(id, Side::Response, args[0] as usize, ended()),
            Callback::ResponseTrailers => filter.on_trailers(id, Side::Response),
            Callback::CalloutResponse => {
                filter.on_callout(args[0], || self.host.callout_reply());
                Verdict::Continue
            }
            Callback::Tick => {
                filter.on_tick();
                Verdict::Continue
            }
            Callback::Delete => {
                filter.on_stream_end(id);
                Verdict::Continue
            }
            _ => return None,
        };
        Some((verdict == Verdict::Hold).into())
    }
}
