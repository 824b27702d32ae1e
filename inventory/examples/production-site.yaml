# yaml-language-server: $schema=../schema.json
# A site with Slurm, LDAP, NFS homes and Warewulf: 64 HDR nodes, 8 GPU nodes with 8 NDR cards each, and a head node.
# The head node is applied as usual, and each group's image with: provision apply --image FOLDER --limit GROUP
version: 1
name: cedar

users: [alice, "@hpcusers"] # alice runs the tests, and the whole group may lock memory

slurm:
  account: ops
  options: [--qos=debug]

manage:
  hosts: false # Warewulf writes /etc/hosts
  ssh_trust: false # jobs start through srun

fabrics:
  ib:
    type: infiniband
    subnet: 10.50.0.0/22
    rate: HDR
    wait_at_boot: 120 # Lustre's mounts and slurmd wait for the ports
    opensm:
      nodes: [head]
      routing: ftree,updn
      options:
        qos: "TRUE"
        sm_key: "0x00000000000000a1" # choose your own
      files:
        root_guid_file: | # the spine switches
          0x0002c90300a1b2c0
          0x0002c90300a1b2d0
  storage:
    type: roce
    subnet: 10.60.0.0/24
    mpi: false # it gets addresses and QoS, and carries no job's messages
    qos: { priority: 3, dscp: 26 }

mpi:
  - { stack: openmpi, version: 4.1.6, prefix: /opt/openmpi-4.1.6 } # the site's own build

groups:
  cpu:
    nodes: cpu[01-64]
    slots: 64 # an image cannot count cores
  gpu:
    nodes: gpu[01-08]
    slots: 8
    mpi:
      - { stack: hpcx, version: "2.21", prefix: /opt/hpcx-2.21 }
    hcas:
      - { fabric: ib, pci: "18:00.0", rate: NDR }
      - { fabric: ib, pci: "40:00.0", rate: NDR }
      - { fabric: ib, pci: "4f:00.0", rate: NDR }
      - { fabric: ib, pci: "5e:00.0", rate: NDR }
      - { fabric: ib, pci: "9a:00.0", rate: NDR }
      - { fabric: ib, pci: "c0:00.0", rate: NDR }
      - { fabric: ib, pci: "ce:00.0", rate: NDR }
      - { fabric: ib, pci: "dc:00.0", rate: NDR }
      - { fabric: storage, netdev: bond0.300 } # the site makes the bond and the VLAN

nodes:
  head:
    slots: 0
    manage: { mpi: false, modules: false }
    hcas:
      - { fabric: ib, address: 10.50.0.1 }

  cpu[01-64]:
    hcas:
      - fabric: ib
        address: 10.50.1.[1-64]

  gpu[01-08]:
    hcas:
      - fabric: ib # the first of the eight cards; the others need no address
        address: 10.50.2.[1-8]
      - fabric: storage
        address: 10.60.0.[11-18]
