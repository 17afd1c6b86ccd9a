# Two processes on the CPU, over gloo. MULTI_CPU would start only one without MPI.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 2
main_process_ip: 127.0.0.1
main_process_port: 29500
mixed_precision: "no"
