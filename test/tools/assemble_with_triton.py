"""Assembles each `.s` file of a folder with Triton's LLVM. The arguments are PROCESSOR FOLDER."""

import re
import sys
from pathlib import Path

from triton.backends.amd.compiler import assemble_amdgcn

processor, folder = sys.argv[1:]
for file in Path(folder).glob("*.s"):
    # That LLVM has another spelling of the target.
    text = re.sub(r".*\.amdgcn_target .*", "", file.read_text())
    size = 64 if ".wavefront_size: 64" in text else 32
    features = f"-real-true16,+wavefrontsize{size}"
    file.with_suffix(".o").write_bytes(assemble_amdgcn(text, processor, features))
