//! Choices of where a kernel's data and workgroups lie. None changes a result, and each is off by default.

/// The rows of workgroups that a band may have.
pub(crate) const BANDS: [u32; 6] = [1, 2, 4, 8, 16, 32];

/// How the rows of an array in workgroup memory lie, if they would start in the same banks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Pitch {
    #[default]
    Written,
    /// Each row is longer by one bank's worth of a wide access.
    Padded,
    /// Each row has its pieces in another order.
    Swizzled,
}

impl Pitch {
    pub(crate) const ALL: [Self; 3] = [Self::Written, Self::Padded, Self::Swizzled];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Written => "written",
            Self::Padded => "padded",
            Self::Swizzled => "swizzled",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arrangement {
    pub pitch: Pitch,
    /// Workgroups are visited in bands of so many values of y, and within a band with y fastest.
    pub band: u32,
    /// The stages in workgroup memory that every trip writes anew have two halves, used in turn.
    pub buffers: u32,
}

impl Default for Arrangement {
    fn default() -> Self {
        Self {
            pitch: Pitch::Written,
            band: 1,
            buffers: 1,
        }
    }
}

impl Arrangement {
    /// Each key of the configuration, with each of its values and the mode that it stands for.
    pub(crate) fn choices() -> [(&'static str, Vec<(String, String)>); 3] {
        let counted = |word: &str, counts: &[u32]| {
            Vec::from_iter(
                counts
                    .iter()
                    .map(|it| (it.to_string(), format!("{word}{it}"))),
            )
        };
        let pitches = Pitch::ALL.map(|it| (it.name().into(), format!("pitch-{}", it.name())));
        [
            ("pitch", pitches.into()),
            ("band", counted("band", &BANDS)),
            ("buffers", counted("buffers", &[1, 2])),
        ]
    }

    /// `None` if the mode is none of an arrangement's.
    pub(crate) fn with_mode(self, mode: &str) -> Option<Self> {
        let pitches = Pitch::ALL.map(|pitch| Self { pitch, ..self });
        let bands = BANDS.map(|band| Self { band, ..self });
        let buffers = [1, 2].map(|buffers| Self { buffers, ..self });
        let modes = Self::choices().into_iter().flat_map(|it| it.1);
        let all = pitches.into_iter().chain(bands).chain(buffers);
        all.zip(modes).find(|it| it.1.1 == mode).map(|it| it.0)
    }

    /// The modes that differ from the default.
    pub(crate) fn modes(self) -> impl Iterator<Item = String> {
        let modes = Self::choices()
            .into_iter()
            .flat_map(|it| it.1)
            .map(|it| it.1);
        let usual = Self::default();
        modes.filter(move |it| {
            self.with_mode(it) == Some(self) && usual.with_mode(it) != Some(usual)
        })
    }
}
