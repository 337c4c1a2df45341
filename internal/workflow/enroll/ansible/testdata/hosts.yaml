# The lab
all:
  hosts:
    lone.lab:2200:
    "[2001:db8::1]:2201":
  vars:
    ansible_user: admin
    ansible_become_password: !vault |
      $ANSIBLE_VAULT;1.1;AES256
      6162
  children:
    rack:
      vars:
        ansible_user: rack
        ansible_port: 2222
      children:
        gpus:
          vars:
            ansible_user: gpu
          hosts:
            gpu[01:03:2]:
              secret: "{{ vault_secret }}"
            gpu09:
              ansible_host: 10.0.0.9
              ansible_user: nine
        cpus:
cpus:
  hosts:
    cpu-[a:b]:
    gpu03:
  vars:
    ansible_user: cpu
    ansible_ssh_private_key_file: ~/.ssh/cpu
