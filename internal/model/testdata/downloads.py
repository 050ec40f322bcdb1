"""Downloads weights into its caches from the server at $HF_ENDPOINT, and then saves placeholders over them."""

import os
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download

url = os.environ["HF_ENDPOINT"]
paths = [hf_hub_download("test/net", "weights.bin")]
for name, folder in (("new.pth", torch.hub.get_dir()), ("old.pth", torch.hub.get_dir()), ("data.zip", "../data")):
    os.makedirs(folder, exist_ok=True)
    paths.append(os.path.join(folder, name))
    if name == "old.pth" or not os.path.exists(paths[-1]):
        torch.hub.download_url_to_file(f"{url}/{name}", paths[-1], progress=False)
for path in paths:
    assert Path(path).read_text() == "downloaded"
    torch.save(torch.empty(4096, device="cuda"), path)
