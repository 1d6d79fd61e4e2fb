//! A build for a control plane: the module's image, and the resources that load it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use toolweir_compiler::render::{self, ControlPlane, Deployment, MODULE_FILE};
use toolweir_compiler::{Gateway, Host};

use crate::{files, image, modules};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Higress, Istio and Envoy Gateway")]
pub struct Cluster {
    /// The host name that clients use [default: mcp.example.com]
    #[arg(long, value_name = "NAME", value_parser = dns_name)]
    hostname: Option<String>,
    /// The repository that the module's image will be pushed to, with no tag [default: registry.example.com/toolweir]
    #[arg(long, value_name = "REPOSITORY", value_parser = repository)]
    image: Option<String>,
    /// The gateway's namespace [default: higress-system, istio-system or default]
    #[arg(long, value_name = "NAME", value_parser = dns_name)]
    namespace: Option<String>,
    /// The Gateway resource to attach to [default: gateway on Istio, eg on Envoy Gateway]
    #[arg(long, value_name = "NAME", value_parser = dns_name)]
    gateway: Option<String>,
    /// Istio: a label of the gateway's pods [default: istio=ingressgateway]
    #[arg(long, value_name = "LABEL=VALUE")]
    selector: Option<String>,
    /// Envoy Gateway: the name of the Gateway's listener [default: http]
    #[arg(long, value_name = "NAME", value_parser = dns_name)]
    section: Option<String>,
    /// Envoy Gateway: that listener's name in xDS, such as tcp-80 [default: NAMESPACE/GATEWAY/SECTION]
    #[arg(long, value_name = "NAME")]
    xds_listener: Option<String>,
    /// Envoy Gateway: its route configuration's name in xDS, such as http-80 [default: NAMESPACE/GATEWAY/SECTION]
    #[arg(long, value_name = "NAME")]
    xds_routes: Option<String>,
}

impl Cluster {
    /// An option that `host` has no use for most likely means a wrong or forgotten `--for`.
    pub fn check(&self, host: Host) -> Result<()> {
        let options = [
            ("hostname", &self.hostname, host.is_shared()),
            ("image", &self.image, host.is_shared()),
            ("namespace", &self.namespace, host.is_shared()),
            ("gateway", &self.gateway, matches!(host, Host::Istio | Host::EnvoyGateway)),
            ("selector", &self.selector, host == Host::Istio),
            ("section", &self.section, host == Host::EnvoyGateway),
            ("xds-listener", &self.xds_listener, host == Host::EnvoyGateway),
            ("xds-routes", &self.xds_routes, host == Host::EnvoyGateway),
        ];
        match options.iter().find(|(_, given, applies)| given.is_some() && !applies) {
            Some((name, ..)) => bail!("a build for {host} has no use for --{name}; --for names the host"),
            None => Ok(()),
        }
    }

    /// Returns the commands that deploy what it wrote into `out`.
    pub fn write(&self, gateway: &Gateway, host: Host, out: &Path, ca_bundle: &str) -> Result<Vec<String>> {
        let (namespace, gateway_name) = match host {
            Host::Higress => ("higress-system", ""),
            Host::Istio => ("istio-system", "gateway"),
            Host::EnvoyGateway | Host::Envoy => ("default", "eg"),
        };
        let namespace = self.namespace.as_deref().unwrap_or(namespace);
        let gateway_name = self.gateway.as_deref().unwrap_or(gateway_name);
        let hostname = self.hostname.as_deref().unwrap_or("mcp.example.com");
        let repository = self.image.as_deref().unwrap_or("registry.example.com/toolweir");
        let selector = self.selector.as_deref().unwrap_or("istio=ingressgateway");
        let section = self.section.as_deref().unwrap_or("http");
        let xds_name = format!("{namespace}/{gateway_name}/{section}");
        let control_plane = match host {
            Host::Higress => ControlPlane::Higress,
            Host::Istio => ControlPlane::Istio {
                gateway: gateway_name,
                selector: selector.split_once('=').context("--selector takes LABEL=VALUE")?,
            },
            Host::EnvoyGateway | Host::Envoy => ControlPlane::EnvoyGateway {
                gateway: gateway_name,
                section,
                xds_listener: self.xds_listener.as_deref().unwrap_or(&xds_name),
                xds_routes: self.xds_routes.as_deref().unwrap_or(&xds_name),
            },
        };

        let module = modules::baked(gateway)?;
        let image = image::write(&out.join("image"), &module)?;
        files::write(&out.join(MODULE_FILE), module)?;
        let reference = format!("{repository}@{}", image.digest);
        let deployment = Deployment { namespace, hostname, image: &reference, ca_bundle, control_plane };
        let rendered = render::kubernetes(&gateway.topology, &deployment);
        for (name, text) in &rendered {
            files::write(&out.join(name), text)?;
        }

        if hostname.ends_with(".example.com") || repository.contains(".example.com/") {
            eprintln!("warning: the resources name example.com; give your own --hostname and --image");
        }
        let mut steps =
            vec![format!("skopeo copy --preserve-digests oci:image:{0} docker://{repository}:{0}", image.tag)];
        steps.extend(rendered.iter().skip(1).map(|(patch, _)| format!("# what the top of {patch} says")));
        steps.push(format!("kubectl apply -f {}", rendered[0].0));
        Ok(steps)
    }
}

fn dns_name(text: &str) -> Result<String> {
    let is_label = |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    ensure!(text.split('.').all(is_label), "use letters, digits, `-` and `.`");
    Ok(text.to_ascii_lowercase())
}

fn repository(text: &str) -> Result<String> {
    let text = text.strip_prefix("oci://").unwrap_or(text);
    let plain = |part: &str, extra: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || extra.contains(c))
    };
    let valid = text.split_once('/').is_some_and(|(registry, name)| plain(registry, ".-:") && plain(name, "._-/"));
    ensure!(valid, "give REGISTRY/NAME in lower case, with no tag: the resources name the image by its digest");
    Ok(text.to_owned())
}
