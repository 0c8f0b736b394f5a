# SPDX-License-Identifier: Apache-2.0
# For Amazon Linux 2023. docs/getting-started/install.md says how far it has been tested.

Name:           nrt-trace
Version:        1.2.0
Release:        1%{?dist}
Summary:        Flight recorder for AWS Trainium and Inferentia hosts
License:        Apache-2.0
Source0:        nrt-trace-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  binutils-devel
BuildRequires:  gcc
BuildRequires:  gcc-c++
BuildRequires:  make
BuildRequires:  pkgconfig(cmocka)
BuildRequires:  pkgconfig(inih)
BuildRequires:  pkgconfig(libdw)
BuildRequires:  pkgconfig(libmicrohttpd) >= 0.9.72
BuildRequires:  pkgconfig(libsystemd) >= 249
BuildRequires:  pkgconfig(libuv) >= 1.42
BuildRequires:  pkgconfig(libzstd) >= 1.4
BuildRequires:  pkgconfig(zlib)
BuildRequires:  pkgconfig(yajl) >= 2.1
BuildRequires:  systemd-rpm-macros
Requires:       jq
Recommends:     %{name}-libs%{?_isa} = %{version}-%{release}
Suggests:       nodejs
%{?systemd_requires}

# For the system's Python. Any other installs the package with pip.
%global pythondir %{_prefix}/lib/python3.9/site-packages

# The tests have never run with link-time optimisation.
%global _lto_cflags %{nil}

# Only nrt-wasm-run needs Node, and nothing links the relay.
%global __requires_exclude_from ^%{_datadir}/nrt-trace/wasm/
%global __provides_exclude_from ^%{_libdir}/nrt-trace/

%description
Workloads write trace events into shared-memory rings, which a daemon keeps
after they die and serves in the JSON format of the Neuron runtime. This package
has the daemon, nrt-tracectl, and the relay that traces a job without changing it.

%package libs
Summary:        Producer and reader libraries of nrt-trace

%description libs
libnrt-trace writes events into the rings of nrt-traced. libnrt-sys-trace reads
them through the nrt_sys_trace calls of the Neuron runtime.

%package devel
Summary:        Development files of nrt-trace
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description devel
The headers, pkg-config files and manual pages for both libraries.

%prep
%autosetup

%build
%configure --enable-wasm --with-pythondir=%{pythondir} --with-systemdsystemunitdir=%{_unitdir}
%make_build

%install
%make_install
find %{buildroot} -name '*.la' -delete
sed -i -f systemd/packaged.sed %{buildroot}%{_sysconfdir}/nrt-trace/nrt-traced.conf

%check
%make_build check-unit
tools/check-relay %{buildroot}%{_libdir}/nrt-trace/libnrt-trace-relay.so

%post
systemd-sysusers nrt-trace.conf
%systemd_post nrt-traced.socket nrt-traced-producer.socket nrt-traced-user.socket nrt-traced.service

%preun
%systemd_preun nrt-traced.socket nrt-traced-producer.socket nrt-traced-user.socket nrt-traced.service

%postun
%systemd_postun_with_restart nrt-traced.service

%files
%license LICENSE
%doc NEWS.md README.md docs
%dir %{_sysconfdir}/nrt-trace
%config(noreplace) %{_sysconfdir}/nrt-trace/nrt-traced.conf
%dir %{_sysconfdir}/enroot
%dir %{_sysconfdir}/enroot/mounts.d
%config(noreplace) %{_sysconfdir}/enroot/mounts.d/50-nrt-trace.fstab
%{_bindir}/nrt-slurm-diagnose
%{_bindir}/nrt-slurm-watch
%{_bindir}/nrt-tracectl
%{_bindir}/nrt-traced
%{_bindir}/nrt-wasm-run
%{_libdir}/nrt-trace/
%{pythondir}/nrt_trace/
%{_unitdir}/nrt-traced*
%{_sysusersdir}/nrt-trace.conf
%{_datadir}/bash-completion/
%{_datadir}/nrt-trace/
%{_mandir}/man[1578]/*

%files libs
%license LICENSE
%{_libdir}/libnrt-trace.so.1*
%{_libdir}/libnrt-sys-trace.so.1*

%files devel
%{_includedir}/nrt-trace/
%{_libdir}/libnrt-trace.so
%{_libdir}/libnrt-sys-trace.so
%{_libdir}/pkgconfig/*.pc
%{_mandir}/man3/*
