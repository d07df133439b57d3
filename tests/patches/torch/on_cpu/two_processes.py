"""Data-parallel training as it is written for two GPUs. It must match one process that sees the whole batch."""

import copy
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def train(model, batch):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        (model(batch) - batch[:, :2, 1:]).pow(2).mean().backward()
        optimizer.step()


def work(rank, folder):
    assert torch.cuda.is_available()
    torch.cuda.set_device(rank)
    recent = int(torch.__version__.split(".")[0]) >= 2
    options = {"device_id": torch.device("cuda", rank)} if recent else {}
    dist.init_process_group("nccl", init_method="file://" + folder + "/store", world_size=2, rank=rank, **options)
    dist.barrier(device_ids=[rank])

    torch.manual_seed(0)
    batch = torch.randn(6, 3, 5, device="cuda") + 3
    alone = nn.Sequential(nn.Conv1d(3, 4, 2), nn.Tanh(), nn.Conv1d(4, 2, 1))
    if hasattr(nn, "SyncBatchNorm"):
        alone[1] = nn.Sequential(nn.BatchNorm1d(4), nn.Tanh())
        model = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(alone))
    else:
        model = copy.deepcopy(alone)
    model[0].weight.data += rank  # The first process's weights must win.
    model = DistributedDataParallel(model.cuda(rank), device_ids=[rank], output_device=rank)
    assert isinstance(model, DistributedDataParallel)
    train(model, batch.chunk(2)[rank])
    train(alone, batch)
    for name, want in alone.state_dict().items():
        assert torch.allclose(model.state_dict()["module." + name].float(), want.float(), atol=1e-5), name
    model.eval()
    assert torch.allclose(model(batch), alone.eval()(batch), atol=1e-4)

    total = torch.cuda.FloatTensor([rank + 1])
    group = dist.new_group([0, 1], backend="nccl") if hasattr(nn, "SyncBatchNorm") else dist.new_group([0, 1])
    dist.all_reduce(total, group=group)
    assert total.item() == 3
    if hasattr(dist.ReduceOp, "AVG"):
        total += rank
        dist.all_reduce(total, dist.ReduceOp.AVG)
        assert total.item() == 3.5
    dist.barrier()
    Path(folder, "done{}".format(rank)).touch()
    time.sleep(0.5)  # gloo's destructor holds the GIL as it joins its threads, so let them finish first.
    dist.destroy_process_group()


if __name__ == "__main__":
    mp.spawn(work, args=(sys.argv[1],), nprocs=2)
