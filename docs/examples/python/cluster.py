from pathlib import Path

from distributed import Client

from loom_compiler import Module

if __name__ == "__main__":
    module = Module(Path("docs/examples/axpy.loom"))
    sweep = {"loom.compiler.wave_size": [32, 64]}
    with Client(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        print(module.tune(sweep, only_sweep=True, executor=client.get_executor()).config)
