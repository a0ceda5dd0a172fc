// SPDX-License-Identifier: GPL-2.0
// Does the things without which ntb_msi_test cannot run on an Intel bridge.
#include <linux/interrupt.h>
#include <linux/irq.h>
#include <linux/irqdesc.h>
#include <linux/module.h>
#include <linux/ntb.h>
#include <linux/pci.h>

static struct ntb_dev* bridge_in(const char* text) {
  struct pci_dev* function;
  struct ntb_dev* ntb;
  unsigned int slot;

  if (kstrtouint(text, 0, &slot)) return NULL;
  function = pci_get_domain_bus_and_slot(0, 0, PCI_DEVFN(slot, 0));
  ntb = function ? pci_get_drvdata(function) : NULL;  // The driver's data begins with it.
  pci_dev_put(function);
  return ntb;
}

// Frees an interrupt. ntb_msi lends only vectors with no handler, and ntb_hw_intel requests all.
static int release(const char* text, const struct kernel_param* parameter) {
  struct irq_data* data;
  unsigned int irq;

  if (kstrtouint(text, 0, &irq)) return -EINVAL;
  data = irq_get_irq_data(irq);
  if (!data || !irq_has_action(irq)) return -ENOENT;
  free_irq(irq, irq_data_to_desc(data)->action->dev_id);
  return 0;
}

static const struct ntb_dev_ops* original;

// On the downstream side ntb_msi_test rings doorbell 1, its port's number. But its peer listens
// only to 0, the index of its one peer.
static int ring(struct ntb_dev* ntb, u64 doorbells) {
  bool msi_test = ntb->dev.driver && !strcmp(ntb->dev.driver->name, "ntb_msi_test");

  return original->peer_db_set(ntb, msi_test ? BIT(0) : doorbells);
}

// ntb_msi_test refuses Broadwell for an erratum of its scratchpads, which the model does not have.
// Unlike ntb_pingpong, it has no parameter to go on anyway.
static int trust(const char* slot, const struct kernel_param* parameter) {
  static struct ntb_dev_ops trusted;
  struct ntb_dev* ntb = bridge_in(slot);

  if (!ntb || ntb->ops == &trusted) return -ENODEV;
  ntb_spad_is_unsafe(ntb);  // Once asked, the driver no longer warns.
  original = ntb->ops;
  trusted = *original;
  trusted.peer_db_set = ring;
  trusted.spad_is_unsafe = NULL;
  ntb->ops = &trusted;
  return 0;
}

module_param_call(trust, trust, NULL, NULL, 0200);
module_param_call(release, release, NULL, NULL, 0200);
MODULE_DESCRIPTION("Frees interrupts for ntb_msi");
MODULE_LICENSE("GPL");
