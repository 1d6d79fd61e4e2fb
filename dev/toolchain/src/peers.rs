//! The official MCP SDKs and the conformance suite, which the scripts in `envoy/peers` run on.

use std::path::PathBuf;
use std::process::Command;

use crate::node::Node;
use crate::{Result, python, workspace};

const PYTHON_SDK_V1: &str = "1.30.0";
const PYTHON_SDK_V2: &str = "2.3.0";

pub struct Peers {
    node: Node,
    /// An interpreter with the SDK that knows only the legacy era.
    pub python_v1: PathBuf,
    /// An interpreter with the SDK that knows both eras.
    pub python_v2: PathBuf,
    /// Where Python finds the SDK's conformance fixture, which ships only in its source distribution.
    pub fixture_path: PathBuf,
}

impl Peers {
    pub fn install() -> Result<Self> {
        let node = Node::find()?;
        node.install_packages("peers", &Self::folder())?;
        Ok(Self {
            node,
            python_v1: python::environment("mcp-v1", &[&format!("mcp=={PYTHON_SDK_V1}")])?,
            python_v2: python::environment("mcp-v2", &[&format!("mcp=={PYTHON_SDK_V2}")])?,
            fixture_path: python::source("mcp", PYTHON_SDK_V2)?.join("examples/servers/everything-server"),
        })
    }

    pub fn folder() -> PathBuf {
        workspace().join("envoy/peers")
    }

    /// Runs a `.ts` file, or a `.py` file with the SDK that its folder names.
    pub fn script(&self, path: &str) -> Command {
        let mut command = match path.split_once('/') {
            Some(("python-v1", _)) => Command::new(&self.python_v1),
            Some(("python-v2", _)) => Command::new(&self.python_v2),
            _ => self.node.command("node"),
        };
        command.arg(Self::folder().join(path)).env("PYTHONPATH", &self.fixture_path);
        command
    }

    /// Runs a program that one of the npm packages provides.
    pub fn npm_program(&self, name: &str) -> Command {
        let mut command = self.node.command(Self::folder().join("node_modules/.bin").join(name));
        command.current_dir(Self::folder());
        command
    }
}
