"""accelerate's own test script, on two devices."""

import socket
import subprocess
import sys
from importlib.resources import files


def test_accelerates_test_script(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    launch = [sys.executable, "-m", "accelerate.commands.launch", f"--main_process_port={port}"]
    script = files("accelerate") / "test_utils/scripts/test_script.py"
    output = subprocess.check_output([*launch, script], cwd=tmp_path, text=True, timeout=600)
    assert "MULTI_NPU" in output
    assert "Backend: hccl" in output
    assert "Device: npu:1" in output
