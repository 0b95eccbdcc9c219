# Packs the tree that packaging/build has staged.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none
%global _build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm
%global _buildhost rke2-init.invalid
%global _binary_payload w2.xzdio
%global use_source_date_epoch_as_buildtime 1
%global clamp_mtime_to_source_date_epoch 1

Name:           rke2-init
Version:        %{package_version}
Release:        1
Summary:        Node bootstrap agent that configures and starts RKE2 at boot
License:        Apache-2.0
Group:          System/Management
Requires(post): systemd
Requires(preun): systemd

%description
A systemd daemon for VM templates. At each boot it turns one spec into the
files that RKE2 needs, starts RKE2 as early as is safe, and keeps those files
right.

%prep

%build

%install
mkdir -p %{buildroot}
cp -a %{tree}/. %{buildroot}

%post
if [ "$1" -eq 1 ]; then
    install -d -m 700 /etc/rke2-init
    systemctl --no-reload enable rke2-init.service || :
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    systemctl try-restart rke2-init.service || :
fi

%preun
if [ "$1" -eq 0 ]; then
    systemctl --no-reload disable rke2-init.service || :
    if [ -d /run/systemd/system ]; then
        systemctl stop rke2-init.service || :
    fi
    /usr/share/rke2-init/scripts/keep-environment
fi

%postun
if [ "$1" -eq 0 ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
fi

%files
/usr/bin/rke2-init
/usr/lib/systemd/system/rke2-init.service
/usr/lib/systemd/system/rke2-agent.service.d
/usr/lib/systemd/system/rke2-server.service.d
/usr/lib/systemd/system-preset/80-rke2-init.preset
/usr/share/bash-completion/completions/rke2-init
/usr/share/fish/vendor_completions.d/rke2-init.fish
/usr/share/zsh/site-functions/_rke2-init
/usr/share/rke2-init
%doc /usr/share/man/man1/*
%license /usr/share/licenses/rke2-init

%changelog
* %{release_date} %{packager} - %{version}-%{release}
- See CHANGELOG.md in the source.
