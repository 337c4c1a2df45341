package main

import (
	"io"
	"path"
	"strings"

	"github.com/CycloneDX/cyclonedx-go"
	"github.com/package-url/packageurl-go"
)

// writeBill writes a CycloneDX bill of materials. It has no time and no serial number, so that one commit always gives the same.
func writeBill(to io.Writer, version string, works []work) error {
	var components []cyclonedx.Component
	for _, work := range works {
		components = append(components, cyclonedx.Component{Type: cyclonedx.ComponentTypeLibrary, Name: work.name, Version: work.version, PackageURL: work.packageURL()})
	}
	bill := cyclonedx.NewBOM()
	bill.Metadata = &cyclonedx.Metadata{Component: &cyclonedx.Component{Type: cyclonedx.ComponentTypeApplication, Name: "raftup", Version: version}}
	bill.Components = &components
	return cyclonedx.NewBOMEncoder(to, cyclonedx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(bill, cyclonedx.SpecVersion1_5)
}

// packageURL is the name by which scanners look up a work's known faults.
func (w work) packageURL() string {
	url := packageurl.PackageURL{Type: w.kind, Name: w.name, Version: w.version}
	switch {
	case w.kind == "":
		return ""
	case w.kind == packageurl.TypeDebian:
		url.Namespace, url.Qualifiers = w.distribution, packageurl.Qualifiers{{Key: "arch", Value: "source"}}
	case w.name == goItself:
		url.Name, url.Version = "stdlib", strings.TrimPrefix(w.version, "go")
	default:
		dir, name := path.Split(w.name)
		url.Namespace, url.Name = strings.TrimSuffix(dir, "/"), name
	}
	return url.String()
}
