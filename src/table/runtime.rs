//! Which release of Flang's runtime code is generated for.

use std::{fmt, sync::Arc};

use crate::error::{Result, ensure};

/// A build of Flang's runtime, as code generation sees it.
///
/// For a JIT it comes from the loaded runtime, and knows what that exports. For object files,
/// name the release that they will be linked with.
#[derive(Clone)]
pub struct Runtime {
    version: u32,
    exports: Option<Arc<Exports>>,
}

type Exports = dyn Fn(&str) -> bool + Send + Sync;

impl Runtime {
    /// The runtime of that major release of LLVM: 19 or later.
    pub fn new(version: u32) -> Result<Self> {
        ensure!(
            version >= 19,
            RuntimeVersion,
            "the runtime of Flang {version} is too old: entries have since changed their meaning \
             under the same names; use Flang 19 or later"
        );
        Ok(Self { version, exports: None })
    }

    /// The major release of LLVM.
    pub fn version(&self) -> u32 {
        self.version
    }

    pub(crate) fn exporting(self, exports: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { exports: Some(Arc::new(exports)), ..self }
    }

    /// False only if this build is known to lack the symbol.
    pub(crate) fn may_export(&self, symbol: &str) -> bool {
        self.exports.as_ref().is_none_or(|exports| exports(symbol))
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").field("version", &self.version).finish_non_exhaustive()
    }
}
