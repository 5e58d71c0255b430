# utkuozdemir/nvidia_gpu_exporter. It knows no jobs, and only its info metric has a card's index.
source: prometheus
interval: 1m
lag: 2m
host_tag: instance
gpu_tag: index
series:
  gpu.util:
    field: nvidia_smi_utilization_gpu_ratio
    unit: ratio
    gpu_from: &info {field: nvidia_smi_gpu_info, match: {instance: instance, uuid: uuid}}
  gpu.mem: {field: nvidia_smi_memory_used_bytes, unit: bytes, gpu_from: *info}
  gpu.mem_util:
    field: nvidia_smi_memory_used_bytes
    per: nvidia_smi_memory_total_bytes
    unit: ratio
    gpu_from: *info
  gpu.power: {field: nvidia_smi_power_draw_watts, unit: W, gpu_from: *info}
